"""An intent's `networks` as annotations on its pods. Existing entries are kept."""

import json
import re
from collections.abc import Mapping, Sequence
from ipaddress import ip_address
from typing import Any

from reconciler.model.k8s.objects import Manifest, ObjectId
from reconciler.model.problems import Origin
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.network import Attachment, Network
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig
from reconciler.render.kinds import BUILT_IN, kubevirt
from reconciler.render.workloads import Workload, find, workloads_in

MULTUS = "k8s.v1.cni.cncf.io/networks"
OVN = "k8s.plugin.opnfv.org/nfn-network"
_OVN_ATTACHMENT = {"name": "ovn-networkobj", "namespace": "default"}


def attached(
    manifests: Sequence[Manifest], intent: Intent, networks: Mapping[str, Network], origin: Origin
) -> list[Manifest]:
    workloads, changed = workloads_in(manifests), dict[ObjectId, Workload]()
    if missing := [attachment.name for attachment in intent.spec.networks if attachment.name not in networks]:
        raise origin.at("networks").refusal("unknown-reference", f'the Network "{missing[0]}" does not load')
    # Multus numbers interfaces by list position, so ovn4nfv's are named last, once that list is complete.
    by_plugin = sorted(enumerate(intent.spec.networks), key=lambda each: networks[each[1].name].spec.cni == "ovn4nfv")
    for index, attachment in by_plugin:
        at = origin.at("networks", index)
        workload = workload_of(attachment, intent, workloads, at)
        workload = changed.get(workload.manifest.id, workload)
        changed[workload.manifest.id] = _joined(workload, attachment, networks[attachment.name], at)
    return [changed[m.id].manifest if m.id in changed and not m.policy.is_extra else m for m in manifests]


def workload_of(attachment: Attachment, intent: Intent, workloads: Sequence[Workload], origin: Origin) -> Workload:
    if not workloads:
        way_out = "remove networks, or name the kind that makes them under workloads in reconciler.yaml"
        raise origin.refusal("no-workload", f"the source has no pods to attach; {way_out}")
    return find(workloads, attachment.workload or intent.spec.main, origin)


def _joined(workload: Workload, attachment: Attachment, network: Network, origin: Origin) -> Workload:
    kind = workload.manifest.id.type
    if workload.shape.pod is None:
        raise origin.refusal("no-workload", f"{workload.name} has no pod template to attach; remove networks")
    if is_machine := kind in kubevirt.KINDS:
        workload = kubevirt.joined(workload, attachment, network, origin)
        if network.spec.cni != "ovn4nfv":
            return workload
    elif kind in BUILT_IN and (attachment.ip or attachment.mac):
        message = f"{workload.name} starts a new pod beside the old one, and both would have this address; remove it"
        raise origin.refusal("address", message)
    path = (*(workload.shape.pod or ())[:-1], "metadata", "annotations")
    annotations = dict(dig(workload.manifest.body, *path) or {})
    try:
        multus, ovn = _multus_entries(annotations.get(MULTUS) or ""), _ovn_entries(annotations.get(OVN) or "{}")
        taken = {"eth0", *(entry.get("interface") for entry in (*multus, *ovn))} - {None}
        is_routed = any(
            entry.get("default-route") or entry.get("defaultGateway") == "true" for entry in (*multus, *ovn)
        )
    except (ValueError, TypeError, AttributeError):
        message = f"{workload.name} has a {MULTUS} or {OVN} annotation that cannot be read; fix it"
        raise workload.manifest.origin.at(*path).refusal("invalid-object", message) from None
    if attachment.interface in taken:
        raise origin.at("interface").refusal(
            "address", f"{workload.name} already has {attachment.interface}; choose another"
        )
    if attachment.default_gateway and is_routed:
        message = f"{workload.name} already has a default route through another network; remove one"
        raise origin.at("defaultGateway").refusal("address", message)
    if network.spec.cni == "ovn4nfv":
        multus += [_OVN_ATTACHMENT] * all(entry.get("name") != _OVN_ATTACHMENT["name"] for entry in multus)
        free = next(
            name for n in range(len(multus) + 1, len(multus) + len(taken) + 2) if (name := f"net{n}") not in taken
        )
        entry = {"name": network.name, "interface": attachment.interface or free}
        entry["defaultGateway"] = str(attachment.default_gateway).lower()
        ovn.append(entry | _given(ipAddress=attachment.ip, macAddress=attachment.mac))
        annotations[OVN] = json.dumps({"type": "ovn4nfv", "interface": ovn})
    else:
        gateways = [subnet.gateway for subnet in network.spec.subnets if subnet.gateway and attachment.default_gateway]
        lengths = (
            s.block.prefixlen for s in network.spec.subnets if attachment.ip and ip_address(attachment.ip) in s.block
        )
        more = _given(interface=attachment.interface, ips=[f"{attachment.ip}/{n}" for n in lengths], mac=attachment.mac)
        multus.append(
            {
                "name": network.name,
                "namespace": network.spec.namespace,
                **more,
                **_given(**{"default-route": gateways[:1]}),
            }
        )
    return workload.with_value(path, annotations if is_machine else annotations | {MULTUS: json.dumps(multus)})


def _given(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value}


def _multus_entries(text: str) -> list[Json]:
    """Multus reads JSON, or a list like `namespace/name@interface, name`."""
    if text.lstrip().startswith("["):
        return list(json.loads(text))
    parts = (re.fullmatch("(?:(.*)/)?(.*?)(?:@(.*))?", item.strip()) for item in text.split(",") if item.strip())
    return [_given(name=found[2], namespace=found[1], interface=found[3]) for found in parts if found]


def _ovn_entries(text: str) -> list[Json]:
    """Go matches JSON keys case-insensitively."""
    return list({key.lower(): value for key, value in json.loads(text).items()}.get("interface") or ())


def one_pod_at_a_time(workload: Workload) -> Manifest:
    """Keep the pods of a workload with a fixed address from overlapping. This changes no pin or hash."""
    manifest, kind = workload.manifest, str(workload.manifest.id.type)
    if kind == "Deployment.apps":
        workload = workload.with_value(("spec", "strategy"), {"type": "Recreate"})
    elif kind == "CronJob.batch" and dig(manifest.body, "spec", "concurrencyPolicy") != "Replace":
        workload = workload.with_value(("spec", "concurrencyPolicy"), "Forbid")
    return replace(workload.manifest, pinned=manifest.lasting)
