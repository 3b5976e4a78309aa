"""The Network document, and an intent's attachments to networks."""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from itertools import combinations
from typing import Annotated, Literal

from reconciler.model.spec.fields import Document, Fixed, Flag, Labels, Name, Namespace, Text
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.selector import Selector
from reconciler.model.spec.validators import after, before, limits
from reconciler.model.values import plain

NETWORK = "network."
"""The name prefix of the generated intent that creates a Network's objects."""

Address = IPv4Address | IPv6Address


def _address(text: str) -> str:
    try:
        return str(ip_address(text))
    except ValueError:
        raise ValueError(f'"{text:.50}" is not an address; write it like 10.10.1.5, with no prefix length') from None


def _cidr(text: str) -> str:
    try:
        return str(ip_network(text if "/" in text else ""))
    except ValueError:
        raise ValueError(
            f'"{text:.50}" is not a subnet; write its first address and its length, like 10.10.1.0/24'
        ) from None


def _range(text: str) -> str:
    return "..".join(_address(end.strip()) for end in text.split("..", 1))


Ip = Annotated[str, after(_address)]
Interface = Annotated[str, limits(pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]{0,14}$")]


class Subnet(Part):
    name: Text = field("Unique in its network.")
    cidr: Annotated[str, after(_cidr)] = field("Like 10.10.1.0/24.")
    gateway: Ip | None = field("An address in the subnet.", default=None)
    exclude: list[Annotated[str, after(_range)]] = field(
        "Addresses, and ranges as FIRST..LAST, that no pod gets.", default_factory=list
    )

    @property
    def block(self) -> IPv4Network | IPv6Network:
        return ip_network(self.cidr)

    @property
    def excluded(self) -> list[tuple[Address, Address]]:
        return [(ip_address(text.split("..")[0]), ip_address(text.split("..")[-1])) for text in self.exclude]

    @property
    def hosts(self) -> tuple[int, int]:
        """The first and last host addresses, as integers."""
        block = self.block
        return int(block.network_address) + 1, int(block.broadcast_address) - (block.version == 4)

    @check
    def _all_is_inside(self) -> None:
        if self.gateway and ip_address(self.gateway) not in self.block:
            raise Invalid(f"{self.gateway} is outside {self.cidr}; fix one of them", "gateway")
        for index, (first, last) in enumerate(self.excluded):
            if first not in self.block or last not in self.block or int(first) > int(last):
                raise Invalid(f"this is not a range inside {self.cidr}; write FIRST..LAST", "exclude", index)


class Provider(Part):
    interface: Interface = field("The nodes' interface, or for bridge the bridge.")
    vlan: Annotated[int, limits(ge=1, le=4094), before(plain)] | None = field("Its VLAN.", default=None)
    nodes: Labels = field("For ovn4nfv, the labels of the nodes that have it. Default: all.", default_factory=dict)


class NetworkSpec(Part):
    cluster_selector: Selector = field("The clusters that have it. Default: all.", default_factory=Selector)
    cni: Literal["ovn4nfv", "macvlan", "ipvlan", "bridge"] = field("The CNI plugin.")
    subnets: Annotated[list[Subnet], limits(min_length=1)] = field("Where its pods' addresses come from.")
    provider: Provider | None = field("The physical network that it is on.", default=None)
    namespace: Namespace = field("Where its objects are kept.", default="default")
    ipam: Literal["host-local", "whereabouts"] | None = field(
        "What hands out addresses, except with ovn4nfv. Required if the network spans nodes.", default=None
    )

    never_blank = ("clusterSelector",)

    @check
    def _suits_its_plugin(self) -> None:
        for (_, one), (index, other) in combinations(enumerate(self.subnets), 2):
            if one.name == other.name or one.block.overlaps(other.block):
                raise Invalid(f"this has the name of {one.name}, or overlaps it; change one of them", "subnets", index)
        if self.cni == "ovn4nfv" and self.ipam:
            raise Invalid("ovn4nfv hands out its own addresses; remove this", "ipam")
        if self.cni == "ovn4nfv" and not any(subnet.block.version == 4 for subnet in self.subnets):
            raise Invalid("ovn4nfv needs an IPv4 subnet; add one", "subnets")
        if self.cni != "ovn4nfv" and self.provider and self.provider.nodes:
            raise Invalid("only ovn4nfv chooses nodes; remove this", "provider", "nodes")


class Network(Document):
    """A second network for pods, on some of the clusters."""

    kind: Literal["Network"]
    spec: NetworkSpec

    @check
    def _name_leaves_room(self) -> None:
        if len(NETWORK + self.name) > 63:
            raise Invalid(
                f"a network's name has at most {63 - len(NETWORK)} characters; shorten it", "metadata", "name"
            )

    def refuses(self, ip: str) -> str | None:
        """Why no pod can have this address."""
        address = ip_address(ip)
        subnet = next((subnet for subnet in self.spec.subnets if address in subnet.block), None)
        if subnet is None or not subnet.hosts[0] <= int(address) <= subnet.hosts[1]:
            return f"is no host's address in {', '.join(subnet.cidr for subnet in self.spec.subnets)}"
        if ip == subnet.gateway:
            return "is the gateway"
        if any(int(first) <= int(address) <= int(last) for first, last in subnet.excluded):
            return "is excluded"
        return "is a fixed address, which whereabouts cannot assign" if self.spec.ipam == "whereabouts" else None


class Attachment(Part):
    name: Name = field("A Network's name.")
    interface: Interface | None = field("The interface's name in the pod. Default: net1, net2 and so on.", default=None)
    ip: Ip | None = field("A fixed address, for a workload of one pod.", default=None)
    mac: Annotated[str, limits(pattern=r"^([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}$")] | None = field(
        "A fixed MAC address.", default=None
    )
    default_gateway: Flag = field("Send the pod's default route through this network.", default=False)
    workload: Fixed | None = field("As NAME or KIND/NAME. Default: the main workload.", default=None)
