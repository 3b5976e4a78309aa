"""From a Cluster's `connection` to its credentials.

Anywhere but in the controller's pod, as on a laptop or in a pull request's check, a context stands in for `inCluster`,
`secretRef` and `server`, so that one fleet serves both. A check may run in a pod too, of another cluster.
"""

import base64
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.kube.api import connect
from reconciler.kube.auth.aws import aws_token
from reconciler.kube.auth.azure import azure_token
from reconciler.kube.auth.gcp import gcp_token
from reconciler.kube.auth.issuer import Issuer, from_library
from reconciler.kube.auth.service_account import projected_token
from reconciler.kube.credentials import Credentials
from reconciler.kube.discovery import SECRETS
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.kubeconfig import Kubeconfig
from reconciler.model.problems import suggestion
from reconciler.model.values import dig

if TYPE_CHECKING:  # A prefetch starts before the models are imported.
    from reconciler.model.spec.cluster import Cluster
    from reconciler.model.spec.connection import Auth, Connection, SecretRef

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


class Connector:
    """Reads each file once, so make a new Connector to pick up rotated credentials."""

    def __init__(self, kubeconfig: str | None, timeout: float, *, is_controller: bool = False) -> None:
        self._is_controller = is_controller
        self.kubeconfig, self._timeout = Kubeconfig(kubeconfig), timeout
        self._account = Path(os.environ.get("RECONCILER_SERVICE_ACCOUNT", _ACCOUNT))
        host, port = os.environ.get("KUBERNETES_SERVICE_HOST", ""), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        self._own_server = host and f"https://{f'[{host}]' if ':' in host else host}:{port}"
        self._signed_in: dict[Connection, Credentials] = {}

    def home(self) -> Credentials:
        """Credentials for our own cluster, or else the current context. Leases, Events and Secrets are there."""
        if not self._own_server:
            return self.kubeconfig.credentials(self.kubeconfig.current)
        cluster = {"server": self._own_server, "certificate-authority": str(self._account / "ca.crt")}
        return Credentials(cluster, {"tokenFile": str(self._account / "token")})

    @property
    def home_namespace(self) -> str:
        if not self._own_server:
            return self.kubeconfig.namespace(self.kubeconfig.current)
        try:
            return (self._account / "namespace").read_text(encoding="utf-8").strip()
        except OSError as error:
            raise Unreachable(f"the pod's ServiceAccount is not mounted: {error}") from None

    def connection(self, cluster: "Cluster") -> "Connection":
        """The connection that this process uses for the cluster."""
        from reconciler.model.spec.connection import Connection

        written = cluster.spec.connection
        if written.context or (self._is_controller and self._own_server):
            return written
        if self.kubeconfig.has(cluster.name) or (written.in_cluster and not self._own_server):
            return Connection(context=cluster.name)
        context = written.server and self.kubeconfig.context_at(written.server)
        return Connection(context=context) if context else written

    async def credentials(self, cluster: "Cluster") -> Credentials:
        connection = self.connection(cluster)
        if connection.in_cluster:
            return self.home()
        if connection.secret_ref:
            return await from_secret(self.home(), connection.secret_ref, self.home_namespace, self._timeout)
        if connection.auth is None:
            return self.kubeconfig.credentials(connection.context or cluster.name)
        if connection not in self._signed_in:
            authority = base64.b64encode((connection.certificate_authority or "").encode())
            server = {"server": connection.server, "certificate-authority-data": authority}
            self._signed_in[connection] = Credentials(server, {}, self._issuer(connection.auth))
        return self._signed_in[connection]

    def address(self, cluster: "Cluster") -> str | None:
        """Clusters with the same address are on one server, or behind one proxy. None if it is not known."""
        connection = self.connection(cluster)
        if connection.in_cluster:
            return self._own_server
        if connection.secret_ref:
            return repr(connection.secret_ref)
        with suppress(Unreachable):  # The cluster's sync will report the error.
            return connection.server or self.kubeconfig.server(connection.context or cluster.name)
        return None

    def shared_address(self, cluster: "Cluster") -> str | None:
        """The address of a Cluster that is limited to namespaces. Any other has a server to itself, and gives None."""
        return self.address(cluster) if cluster.spec.namespaces else None

    def _issuer(self, auth: "Auth") -> Issuer:
        if auth.oidc:
            return partial(projected_token, self.home(), auth.oidc.audience)
        if auth.aws:
            return from_library("AWS", partial(aws_token, auth.aws), "aws")
        return (
            from_library("Google Cloud", gcp_token, "gcp") if auth.gcp else from_library("Azure", azure_token, "azure")
        )


async def from_secret(home: Credentials, reference: "SecretRef", default_namespace: str, timeout: float) -> Credentials:
    namespace = reference.namespace or default_namespace
    title = f"Secret {namespace}/{reference.name}"
    try:
        async with connect(home, "reconciler", timeout) as api:
            secret = await api.get(SECRETS, namespace, reference.name)
    except (ApiError, Unreachable) as error:
        raise Unreachable(f"its {title} cannot be read: {error}") from None
    if secret is None:
        raise Unreachable(f"its {title} does not exist. Create it with a kubeconfig in the key {reference.key}.")
    if reference.key not in (data := dig(secret, "data") or {}):
        raise Unreachable(f'its {title} has no key "{reference.key}". {suggestion(reference.key, data)}')
    kubeconfig = Kubeconfig(text=base64.b64decode(data[reference.key]))
    return kubeconfig.credentials(reference.context or kubeconfig.current)
