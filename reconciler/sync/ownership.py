"""How an object is known to be ours.

A label alone proves nothing, because operators copy labels onto the objects that they make. The proof is
that our Apply entry in `managedFields` owns the content hash, which holds from the instant of creation.
"""

from functools import cached_property

from msgspec import Struct

from reconciler.model.k8s.objects import (
    FLEET_LABEL,
    HASH_ANNOTATION,
    NAMESPACE,
    GroupKind,
    ObjectId,
    annotation,
    label,
    with_marks,
)
from reconciler.model.values import Json, dig, digest

_OWNED_HASH = f"f:{HASH_ANNOTATION}"


def is_communal(identity: ObjectId) -> bool:
    """Whether the object is shared: created by Kubernetes or by whoever came first, and edited by all who use it."""
    return identity.type == NAMESPACE or (identity.type, identity.name) == (GroupKind("", "ServiceAccount"), "default")


class Ownership(Struct, frozen=True, dict=True):
    fleet: str

    @cached_property
    def manager(self) -> str:
        return f"reconciler/{self.fleet}"

    @property
    def selector(self) -> str:
        return f"{FLEET_LABEL}={self.fleet}"

    def stamp(self, body: Json, intent: str) -> Json:
        return with_marks(body, self.fleet, intent, digest([body, intent]))

    def as_applied(self, stamped: Json) -> Json:
        """The object with the `managedFields` entry that a server would add as proof of our ownership."""
        fields: Json = {"f:metadata": {"f:annotations": {_OWNED_HASH: {}}}}
        entry = {"manager": self.manager, "operation": "Apply", "fieldsV1": fields}
        return {**stamped, "metadata": {**stamped["metadata"], "managedFields": [entry]}}

    def owned_fields(self, live: Json) -> Json | None:
        for entry in live["metadata"].get("managedFields") or ():
            if (
                entry.get("manager") == self.manager
                and entry.get("operation") == "Apply"
                and "subresource" not in entry
            ):
                fields: Json = entry.get("fieldsV1") or {}
                return fields
        return None

    def is_ours(self, live: Json) -> bool:
        """Whether ownership is proven well enough to delete the object."""
        owns_hash = dig(self.owned_fields(live), "f:metadata", "f:annotations", _OWNED_HASH) is not None
        return owns_hash and label(live, FLEET_LABEL) == self.fleet

    def was_ours(self, live: Json) -> bool:
        """A weaker test, enough to repair. It survives a hand edit of our marks, or a restore without managedFields."""
        if (fleet := label(live, FLEET_LABEL)) is None:
            return self.owned_fields(live) is not None
        # A restore keeps the annotations too, which one who only copies labels does not.
        return fleet == self.fleet and (
            self.owned_fields(live) is not None
            or (annotation(live, HASH_ANNOTATION) is not None and not dig(live, "metadata", "ownerReferences"))
        )
