"""How a Cluster is reached."""

import base64
import re
from contextlib import suppress
from typing import Annotated

from reconciler.model.spec.fields import Fixed, Flag, Namespace, Text
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.validators import after, limits


class SecretRef(Part):
    name: Annotated[str, limits(pattern=r"^[a-z0-9][-a-z0-9.]{0,252}$")] = field("The Secret's name.")
    namespace: Namespace | None = field("Default: the controller's own.", default=None)
    key: Text = field("The key that holds a kubeconfig.", default="kubeconfig")
    context: Text | None = field("A context in that kubeconfig. Default: its current one.", default=None)


class Oidc(Part):
    audience: Fixed = field("An audience that this cluster accepts, and no other does.")


class Aws(Part):
    cluster: Fixed = field("The cluster's name in EKS.")
    region: Annotated[str, limits(pattern=r"^[a-z0-9-]+$")] | None = field(
        "Default: the one in AWS's own settings.", default=None
    )
    role: Annotated[str, limits(pattern=r"^arn:[-a-z]+:iam::[0-9]+:role/\S+$")] | None = field(
        "The ARN of a role to assume first.", default=None
    )


class WorkloadIdentity(Part):
    """It has no settings: the cloud gives the pod its identity."""


class Auth(Part):
    oidc: Oidc | None = field("A token of the controller's ServiceAccount.", default=None)
    aws: Aws | None = field("For EKS.", default=None)
    gcp: WorkloadIdentity | None = field("For GKE. Write {}.", default=None)
    azure: WorkloadIdentity | None = field("For AKS. Write {}.", default=None)

    @check
    def _one_way(self) -> None:
        if sum(way is not None for way in (self.oidc, self.aws, self.gcp, self.azure)) != 1:
            raise ValueError("give exactly one of oidc, aws, gcp: {} and azure: {}")


def _server(url: str) -> str:
    if not re.fullmatch(r"https://[^/@\s?#${]+(/[^\s?#${]*)?", url):
        raise ValueError("write the server's URL, with https:// and no password, like https://eu-1.example.com")
    return url.rstrip("/")


def _authority(text: str) -> str:
    """Accepts PEM, or base64-encoded PEM as in kubeconfigs and the output of cloud CLIs."""
    with suppress(ValueError):
        text = text if "-----" in text else base64.b64decode(text).decode()
    if "PRIVATE KEY" in text:
        raise ValueError("this holds a private key, which must not be in git; give the certificate alone")
    if not (found := re.findall(r"-----BEGIN CERTIFICATE-----([\sA-Za-z0-9+/=]+)-----END CERTIFICATE-----", text)):
        raise ValueError("this holds no certificate; give it as PEM, or as the base64 of that")
    return "".join(
        "\n".join(("-----BEGIN CERTIFICATE-----", *each.split(), "-----END CERTIFICATE-----\n")) for each in found
    )


class Connection(Part):
    context: Text | None = field("A kubeconfig context. Default: the cluster's name.", default=None)
    in_cluster: Flag = field("It is the cluster that the controller runs in.", default=False)
    secret_ref: SecretRef | None = field("A kubeconfig in a Secret beside the controller.", default=None)
    server: Annotated[str, after(_server)] | None = field("Its API server's URL.", default=None)
    certificate_authority: Annotated[str, after(_authority)] | None = field(
        "The server's CA, as PEM or base64. Default: the system's authorities.", default=None
    )
    auth: Auth | None = field("How to get a short-lived token for that server.", default=None)

    @check
    def _one_way(self) -> None:
        if sum(map(bool, (self.context, self.in_cluster, self.secret_ref, self.server))) > 1:
            raise ValueError("give one of context, inCluster, secretRef and server")
        if self.server and not self.auth:
            raise Invalid("a server needs auth, to say how to sign in there", "server")
        if not self.server and (self.auth or self.certificate_authority):
            raise Invalid("this goes with server", "auth" if self.auth else "certificateAuthority")
