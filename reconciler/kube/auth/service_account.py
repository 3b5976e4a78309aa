"""A token of our ServiceAccount for one audience, for a member cluster that trusts our cluster as an OIDC issuer."""

import os
from datetime import datetime

from reconciler.kube.auth.issuer import Issued
from reconciler.kube.credentials import Credentials
from reconciler.kube.errors import ApiError, Unauthorized, Unreachable
from reconciler.kube.transport import Transport
from reconciler.model.values import Json, dig

_API = "authentication.k8s.io/v1"
_REVIEW = f"/apis/{_API}/selfsubjectreviews"
_SECONDS = 600
"""The shortest token lifetime that Kubernetes allows."""


async def projected_token(home: Credentials, audience: str, deadline: float) -> Issued:
    """Uses TokenRequest, as the kubelet does for a projected volume, so that a new member needs no new volume."""
    try:
        async with Transport(home, deadline) as transport:
            status = await _request(transport, audience)
    except (ApiError, Unreachable) as error:
        raise Unreachable(f"our own cluster gave no token for it: {error}") from None
    if await _is_accepted(home.with_token(status["token"]), deadline):
        raise Unreachable(f'our own cluster accepts the audience "{audience}", so the member could act as us there.')
    return Issued(status["token"], datetime.fromisoformat(status["expirationTimestamp"]))


async def _request(transport: Transport, audience: str) -> Json:
    user = dig(await _who(transport), "status", "userInfo", "username") or ""
    if not user.startswith("system:serviceaccount:"):
        raise Unreachable(f"{user} is not a ServiceAccount. Outside a pod, give the cluster a context of its name.")
    namespace, name = user.split(":")[2:]
    spec: Json = {"audiences": [audience], "expirationSeconds": _SECONDS}
    if pod := os.environ.get("POD_NAME"):  # The token then expires with our pod.
        spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": pod}
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
    status: Json = (
        await transport.request("POST", path, body={"apiVersion": _API, "kind": "TokenRequest", "spec": spec})
    )["status"]
    return status


async def _is_accepted(credentials: Credentials, deadline: float) -> bool:
    async with Transport(credentials, deadline) as transport:
        try:
            return bool(await _who(transport))
        except Unauthorized:
            return False


async def _who(transport: Transport) -> Json:
    return await transport.request("POST", _REVIEW, body={"apiVersion": _API, "kind": "SelfSubjectReview"})
