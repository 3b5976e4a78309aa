"""An EKS token: a presigned STS GetCallerIdentity request, which the cluster forwards to STS."""

import base64
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from reconciler.kube.auth.issuer import Issued

if TYPE_CHECKING:
    from reconciler.model.spec.connection import Aws

_LIFETIME = timedelta(minutes=14)
"""EKS accepts a signed request for 15 minutes, whatever its own expiry says."""


def aws_token(settings: "Aws") -> Issued:
    import boto3

    session = boto3.Session(region_name=settings.region)
    if not session.region_name:
        raise ValueError("no region is set. Give auth.aws.region.")
    if settings.role:
        role = session.client("sts").assume_role(RoleArn=settings.role, RoleSessionName="reconciler")["Credentials"]
        session = boto3.Session(role["AccessKeyId"], role["SecretAccessKey"], role["SessionToken"], session.region_name)

    def name_the_cluster(request: Any, **_: object) -> None:
        request.headers["x-k8s-aws-id"] = settings.cluster

    sts = session.client("sts")
    sts.meta.events.register("before-sign.sts.GetCallerIdentity", name_the_cluster)
    url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
    return Issued(
        f"k8s-aws-v1.{base64.urlsafe_b64encode(url.encode()).decode().rstrip('=')}", datetime.now(UTC) + _LIFETIME
    )
