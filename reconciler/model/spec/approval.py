"""The Approval document, which `reconcile approve` writes."""

from typing import Annotated, Literal

from reconciler.model.spec.fields import Document, Name
from reconciler.model.spec.part import Part, field
from reconciler.model.spec.validators import limits

APPROVALS = "policies/approvals"
UNKNOWN = "?" * 65
"""Stands in for the digest of a target that does not render. It is too long for any Approval to contain."""


class ApprovalSpec(Part):
    waves: dict[Name, dict[Name, Annotated[str, limits(max_length=64)]]] = field(
        "By wave and cluster, the digest of what may run there. Written by reconcile approve.", default_factory=dict
    )


class Approval(Document):
    """What the intent of this name may roll out to the waves that need approval."""

    kind: Literal["Approval"]
    spec: ApprovalSpec = field(default_factory=ApprovalSpec)
