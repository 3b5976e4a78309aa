"""One write that a cluster needs."""

from msgspec import Struct

from reconciler.model.k8s.objects import INTENT_LABEL, NAMESPACE, REPLICAS, GroupKind, ObjectId, label
from reconciler.model.results.result import Cause, Change, FieldChange, Verb
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig
from reconciler.sync.health.jobs import TTL
from reconciler.sync.target import DesiredObject, TargetSync

STORAGE = ("spec", "resources", "requests", "storage")
ROLLED_OUT = frozenset(GroupKind("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet"))


class Operation(Struct, frozen=True):
    verb: Verb
    target: TargetSync
    desired: DesiredObject
    body: Json
    """What to send."""
    live: Json | None = None
    fields: tuple[FieldChange, ...] = ()
    awaits_crd: bool = False
    """Retry briefly: the write needs a new CRD, or another change that the server takes a moment to act on."""
    after: tuple[ObjectId, ...] = ()
    """What must be pruned first."""
    checked: bool = True
    claims: tuple[tuple[Json, str], ...] = ()
    """For a StatefulSet, its claims that must grow first, each with its new size."""
    orphans: bool = False
    """On a replace, orphan the object's dependents instead of deleting them."""

    @property
    def claim_changes(self) -> list[Change]:
        cluster, intent, path = self.target.work.target.cluster, self.target.intent, ".".join(STORAGE)
        fields = ((claim, FieldChange(path, dig(claim, *STORAGE), size)) for claim, size in self.claims)
        return [Change("update", cluster, intent, "v1", ObjectId.of(claim), (field,)) for claim, field in fields]

    @property
    def change(self) -> Change:
        desired, work, fields = self.desired, self.target.work, self.fields
        # Only a Namespace that several intents declare can belong to another intent.
        intent = (desired.id.type == NAMESPACE and label(desired.body, INTENT_LABEL)) or work.intent
        change = Change(
            self.verb, work.target.cluster, intent, desired.body["apiVersion"], desired.id, checked=self.checked
        )
        if not (self.live or fields):
            return change
        pods = self._running_pods() if self.live else 0
        restarts = pods != 0 and self._replaces_pods()
        is_late = [(field.path, field.before) for field in fields] == [(f"spec.{TTL}", None)]
        cause: Cause = "pending" if is_late else "change"
        return replace(change, fields=fields, cause=cause, restarts=restarts, pods=pods if restarts else None)

    def _replaces_pods(self) -> bool:
        kind = self.desired.id.type
        if self.verb == "replace" and not self.orphans:
            return kind in ROLLED_OUT or kind == GroupKind("", "Pod")
        spec = self.body.get("spec")
        is_by_hand = dig(spec, "paused") or dig(spec, "updateStrategy", "type") == "OnDelete"
        return kind in ROLLED_OUT and not is_by_hand and any(f.path.startswith("spec.template.") for f in self.fields)

    def _running_pods(self) -> int | None:
        if self.desired.id.type.kind == "DaemonSet":
            scheduled: int | None = dig(self.live, "status", "currentNumberScheduled") or None
            return scheduled
        return count if type(count := dig(self.live, *REPLICAS)) is int else 1
