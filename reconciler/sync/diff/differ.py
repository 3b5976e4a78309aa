"""What must be written to make a cluster run its targets. Nothing is written here.

The server decides: an object that fails the fast test (`is_in_sync`) goes to it as a dry run, unless it is new and can
be undone. A target with any object that the server would refuse gets no operation at all, so what it ran keeps running.
"""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from reconciler.kube.api import Api
from reconciler.kube.concurrency import together
from reconciler.kube.discovery import AUTOSCALERS, Resource
from reconciler.kube.errors import ApiError, retry_on_conflict
from reconciler.model.k8s.objects import (
    CRD,
    FLEET_LABEL,
    JOB,
    NAMESPACE,
    POD,
    REPLICAS,
    GroupKind,
    ObjectId,
    defined_kind,
    is_scaled_by,
    label,
)
from reconciler.model.k8s.secrets import is_encrypted
from reconciler.model.problems import FieldPath, Problem, Refusal
from reconciler.model.spec.tenant import TENANT_PREFIX
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig
from reconciler.sync.diff import managers
from reconciler.sync.diff.absent import absent
from reconciler.sync.diff.admission import goes_first, in_the_way, is_taken, may_admit, unallocated
from reconciler.sync.diff.claims import STATEFUL_SET, with_claims
from reconciler.sync.diff.fields import asked_for, content, differences
from reconciler.sync.diff.immutable import is_immutable, missing_consent
from reconciler.sync.diff.server_side import for_update, is_in_sync, predict
from reconciler.sync.observe import Observation
from reconciler.sync.operation import Operation
from reconciler.sync.optimistic import can_be_undone
from reconciler.sync.order import FOUNDATION, kind_rank
from reconciler.sync.ownership import Ownership, is_communal
from reconciler.sync.target import DesiredObject, TargetSync, pause_of


def _is_left_alone(desired: DesiredObject, live: Json) -> bool:
    return desired.manifest is None or desired.policy.is_create_only or pause_of(live) is not None


def awaits_hooks(target: TargetSync) -> bool:
    """Whether hooks may still have to run before the target's objects are applied."""
    early = any(
        phase.startswith("pre-") for item in target.hooks if item.policy.hook for phase in item.policy.hook.phases
    )
    is_past = target.run is not None and not (target.gate and target.gate[0] == -math.inf)
    return early and not is_past and target.earlier.revision != target.work.target.revision


class Differ:
    def __init__(
        self,
        api: Api,
        ownership: Ownership,
        seen: Observation,
        targets: Sequence[TargetSync],
        namespaces: Sequence[str] | None,
        *,
        verify: bool,
    ) -> None:
        """With `verify`, the fast test is skipped and every object goes to the server as a dry run."""
        self._api, self._ownership, self._seen, self._verify = api, ownership, seen, verify
        self._targets, self._namespaces = targets, namespaces
        self._absent: set[ObjectId] = set()
        self._admitting: set[ObjectId] = set()
        self._new_namespaces: set[str] = set()
        self._changing_kinds: set[GroupKind] = set()
        self._reads: dict[ObjectId, asyncio.Task[Json | None]] = {}
        self._trials: dict[tuple[ObjectId, str | None], asyncio.Task[Json]] = {}
        self._autoscalers: dict[str, asyncio.Task[list[Json]]] = {}

    async def operations(
        self, targets: Sequence[TargetSync], may_undo: Callable[[TargetSync], bool] = lambda _: False
    ) -> list[Operation]:
        """Namespaces and CRDs go first, as the server cannot validate an object that needs one not yet created."""
        clear = (target for target in targets if target.is_clear)
        desired = [(t, item) for t in clear for item in t.desired if not t.is_resting or item.id.type == NAMESPACE]
        first = await self._diff_all([pair for pair in desired if kind_rank(pair[1].id.type) == FOUNDATION])
        for op in first:
            if op.desired.id.type == CRD and op.target.is_clear:
                self._changing_kinds.add(defined_kind(op.desired.body))
            elif op.verb == "create" and op.target.is_clear:
                self._new_namespaces.add(op.desired.id.name)
        later = [pair for pair in desired if kind_rank(pair[1].id.type) != FOUNDATION]
        new = (d.id for _, d in later if d.id not in self._seen.live and d.id.namespace not in self._new_namespaces)
        self._absent = await absent(self._api, new, self._seen, self._namespaces)
        for target in targets if self._absent else ():
            target.is_optimistic = target.is_clear and may_undo(target) and can_be_undone(target, self._absent)
        self._admitting = {op.desired.id for op in first if op.verb == "update" and op.desired.id.type != CRD}
        first += await self._diff_all([pair for pair in later if goes_first(pair[1].id.type)])
        self._admitting |= {op.desired.id for op in first if goes_first(op.desired.id.type)}
        rest = await self._diff_all([pair for pair in later if not goes_first(pair[1].id.type)])
        by_object: dict[ObjectId, Operation] = {}
        for op in first + rest:
            if op.target.is_clear:
                by_object.setdefault(op.desired.id, op)  # Targets may share a Namespace.
        return list(by_object.values())

    async def of_hooks(self, target: TargetSync, items: Sequence[DesiredObject]) -> list[Operation]:
        return await self._diff_all([(target, item) for item in items])

    async def _diff_all(self, pairs: list[tuple[TargetSync, DesiredObject]]) -> list[Operation]:
        unsettled = [(target, item) for target, item in pairs if item.policy.hook or not self.is_settled(target, item)]
        for target in (target for target, item in unsettled if item.manifest):
            target.digest = None
        outcomes = await together(self._try(target, desired) for target, desired in unsettled)
        for (target, desired), outcome in zip(unsettled, outcomes, strict=True):
            if isinstance(outcome, Problem):
                target.fail(outcome.code, f"{desired.id}: {outcome.message}", desired.origin)
        return [outcome for outcome in outcomes if isinstance(outcome, Operation)]

    def is_settled(self, target: TargetSync, desired: DesiredObject) -> bool:
        live = self._seen.live.get(desired.id)
        if target.has_run_before(desired, self._seen):
            return True
        if live is None or "deletionTimestamp" in live["metadata"]:
            return False
        if _is_left_alone(desired, live):
            return True
        if target.retries(desired, self._seen):
            return False
        return not (self._verify or desired.is_changed) and is_in_sync(
            desired.body, desired.set_once, live, self._ownership
        )

    async def _try(self, target: TargetSync, desired: DesiredObject) -> Operation | Problem | None:
        async def forget() -> None:
            self._seen.live.pop(desired.id, None)
            self._reads.pop(desired.id, None)
            self._absent.discard(desired.id)
            self._trials.pop((desired.id, target.work.user), None)

        try:
            return await retry_on_conflict(lambda: self._diff(target, desired), forget)
        except Refusal as refusal:
            return refusal.problems[0]
        except ApiError as error:
            return Problem("apply-refused", str(error))

    async def _diff(self, target: TargetSync, desired: DesiredObject) -> Operation | None:
        kind, version = desired.id.type, desired.body["apiVersion"]
        if kind in self._seen.unseen:
            raise Refusal.of("kind-unavailable", f"its kind cannot be listed: {self._seen.unseen[kind]}")
        resource = self._seen.served.get((version, kind.kind))
        # An earlier stage may install an operator that defines the kind. So may a hook or a dependency.
        is_staged = resource is None and any((other.order or 0) < (desired.order or 0) for other in target.desired)
        is_hooked = not desired.policy.hook and awaits_hooks(target)
        is_early = resource is None and bool(target.work.upcoming or is_hooked or desired.policy.may_lack_kind)
        awaits_crd = kind in self._changing_kinds or is_staged or is_early
        if resource is None and not awaits_crd:
            other = self._seen.kinds.get(kind)
            way_out = f"it has {other.api_version}" if other else "check the spelling, or install its CRD"
            raise Refusal.of("unknown-kind", f"the cluster has no {kind.kind} in {version}; {way_out}")
        live = await self._live(desired, resource or self._seen.kinds.get(kind))
        if live and "deletionTimestamp" in live["metadata"]:
            target.pending = f"{desired.id} is being deleted, and will be made again when it is gone"
            return None
        if live and desired.policy.is_shared and not (self._ownership.was_ours(live) or target.work.adopts):
            target.untouched.add(desired.id)  # As with Helm, an existing object is left as it is.
            return None
        if live and _is_left_alone(desired, live):
            target.untouched |= set() if desired.manifest is None or self._ownership.was_ours(live) else {desired.id}
            return None
        if live:
            self._require_ours(target, desired, live)
        whole = await self._decrypted(target, desired)
        body = for_update(whole, await self._set_once(desired, live), live, self._ownership) if live else whole
        op = Operation("update" if live else "create", target, desired, body, live, awaits_crd=awaits_crd)
        if resource is None or (live is None and desired.id.namespace in self._new_namespaces):
            return replace(op, checked=False)
        if target.is_optimistic and desired.id in self._absent:
            return op
        try:
            runs_again = desired.id.type in (JOB, POD) and (desired.policy.hook or target.retries(desired, self._seen))
            if live and runs_again:  # Running it again means recreating it.
                return await self._replacement(replace(op, body=whole), resource, live, None)
            return await (self._update(op, resource, live, whole) if live else self._create(op, resource))
        except ApiError as error:
            unchecked = replace(op, fields=asked_for(live, body) if live else (), checked=False)
            wait = target.work.wait if target.work.upcoming else None
            needs_tenant = wait and wait.kind == "dependency" and (wait.name or "").startswith(TENANT_PREFIX)
            lacks_tenant_setup = needs_tenant and error.status in (403, 404)
            if error.status != 409 and (
                awaits_crd or lacks_tenant_setup or self._lacks_sibling(error, target, desired)
            ):
                return unchecked
            if may_admit(self._admitting, desired.id, error) or (is_hooked and error.status in (403, 404)):
                return replace(unchecked, awaits_crd=True)
            if blockers := in_the_way(body, error, self._unwanted):
                if error.status == 422:
                    await self._require_valid(op, resource, whole)
                target.late.add(desired.id)
                return replace(unchecked, after=tuple(blockers), awaits_crd=True)
            raise

    @cached_property
    def _unwanted(self) -> dict[ObjectId, Json]:
        wanted = {item.id for target in self._targets for item in target.desired}
        return {i: live for i, live in self._seen.live.items() if i not in wanted and self._ownership.is_ours(live)}

    async def _decrypted(self, target: TargetSync, desired: DesiredObject) -> Json:
        if desired.manifest is None or not is_encrypted(desired.manifest.body):
            return desired.body
        from reconciler.render.sops import decrypted_data

        data = await asyncio.to_thread(decrypted_data, desired.manifest, target.work.tenant)
        target.decrypted.append(body := desired.body | {"data": data})
        return body

    async def _set_once(self, desired: DesiredObject, live: Json) -> list[FieldPath]:
        """The paths whose live values are kept, which include the replicas if an autoscaler manages them.

        That holds for an autoscaler from outside the intent too. A live count of zero is kept only for KEDA, as no
        other autoscaler scales up from zero.
        """
        count = (desired.manifest and desired.manifest.shape and desired.manifest.shape.replicas) or REPLICAS
        paths, ours, theirs = list(desired.set_once), dig(desired.body, *count), dig(live, *count)
        if not ours or ours == theirs or not desired.id.namespace:
            return paths
        if desired.id.namespace not in self._autoscalers:
            self._autoscalers[desired.id.namespace] = asyncio.create_task(
                self._api.list(AUTOSCALERS, "", desired.id.namespace)
            )
        with suppress(ApiError):  # The right to list them is optional.
            for each in await self._autoscalers[desired.id.namespace]:
                if is_scaled_by(desired.id, each):
                    is_ours = dig(self._ownership.owned_fields(live), *(f"f:{key}" for key in count)) is not None
                    wakes = label(each, "scaledobject.keda.sh/name") is not None and not is_ours
                    return [path for path in paths if path != count] + [count] * bool(theirs or wakes)
        return paths

    async def _live(self, desired: DesiredObject, resource: Resource | None) -> Json | None:
        live = self._seen.live.get(desired.id)
        if resource is None or (live and live["apiVersion"] == resource.api_version):
            return live
        if live is None and (desired.id in self._absent or desired.id.namespace in self._new_namespaces):
            return None
        # The label-selected LIST misses an object that lacks our label.
        if desired.id not in self._reads:
            self._reads[desired.id] = asyncio.create_task(
                self._api.get(resource, desired.id.namespace, desired.id.name)
            )
        if live := await self._reads[desired.id]:
            self._seen.live[desired.id] = live
        return live

    def _require_ours(self, target: TargetSync, desired: DesiredObject, live: Json) -> None:
        fleet = label(live, FLEET_LABEL)
        if self._ownership.was_ours(live) or (is_communal(desired.id) and fleet is None):
            return
        controller = next((o for o in dig(live, "metadata", "ownerReferences") or () if o.get("controller")), None)
        if controller or fleet not in (None, self._ownership.fleet):
            maker = f"{controller['kind']} {controller['name']}" if controller else f'fleet "{fleet}"'
            raise Refusal.of("not-ours", f"it already exists, and was made by {maker}, which would take it back")
        if not target.work.adopts:
            maker = next(
                (entry.get("manager") for entry in dig(live, "metadata", "managedFields") or ()), "something else"
            )
            raise Refusal.of(
                "not-ours", f"it already exists, and was made by {maker}; to take it over, set adopt: true"
            )

    async def _create(self, op: Operation, resource: Resource) -> Operation:
        """Dry-runs the create once per object and user, as hundreds of targets may want the same new Namespace."""
        if (key := (op.desired.id, op.target.work.user)) not in self._trials:
            self._trials[key] = asyncio.create_task(self._as_owner(op).apply(resource, op.body, dry_run=True))
        await self._trials[key]
        return op

    async def _update(self, op: Operation, resource: Resource, live: Json, whole: Json) -> Operation | None:
        try:
            after = await predict(self._as_owner(op), resource, op.body, live, self._ownership)
        except ApiError as error:
            is_migrating = error.status == 500 and managers.at_version(live, op.body["apiVersion"])
            if error.is_conflict or not (error.status == 422 or is_migrating):
                raise
            # If the object is valid as a new one, then only the change was refused, however the error is worded.
            await self._require_valid(op, resource, whole)
            if is_migrating:
                return replace(op, fields=asked_for(live, op.body))
            if in_the_way(op.body, error, self._unwanted) or is_taken(error):
                raise
            # A hand edit can clash with what git sets, as `valueFrom` does with `value`. The update removes it first.
            strays = managers.strays(live, self._ownership)
            removed = differences(live, managers.less(live, strays))
            if strays and not is_immutable(error):
                return replace(op, fields=(*removed, *asked_for(live, op.body)))
            return await self._replacement(replace(op, body=whole), resource, live, error)
        # After a restore that cleared `managedFields`, the content is right and only our proof of ownership is lost.
        is_same = content(after) == content(live) and self._ownership.is_ours(live)
        return None if is_same else replace(op, fields=differences(live, after))

    async def _replacement(self, op: Operation, resource: Resource, live: Json, refusal: ApiError | None) -> Operation:
        fixed = ", ".join(dict.fromkeys(str(cause.get("field")) for cause in refusal.causes)) if refusal else "it"
        if (key := missing_consent(op.body, op.desired.policy)) and not op.target.retries(op.desired, self._seen):
            message = f'{fixed} cannot be changed. To delete it and make it again, annotate it {key}: "true"'
            message += "" if refusal is None or is_immutable(refusal) else f". The server says: {refusal!s:.200}"
            raise Refusal.of("immutable", message)
        if not self._ownership.is_ours(live) and not (op.target.work.adopts and op.desired.policy.hook):
            raise Refusal.of("immutable", f"{fixed} cannot be changed, and it is not provably ours; delete it by hand")
        if refusal is None:
            await self._require_valid(op, resource, op.body)
        op = replace(op, verb="replace", fields=asked_for(live, op.body))
        return await with_claims(self._as_owner(op), op, live) if op.desired.id.type == STATEFUL_SET else op

    async def _require_valid(self, op: Operation, resource: Resource, body: Json) -> None:
        """Dry-runs a create. The server checks the name last, so AlreadyExists means that the rest is valid."""
        try:
            await self._as_owner(op).create(resource, unallocated(body), dry_run=True)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise

    def _as_owner(self, op: Operation) -> Api:
        return op.target.api_for(self._api, op.desired)

    def _lacks_sibling(self, error: ApiError, target: TargetSync, desired: DesiredObject) -> bool:
        """Whether admission wants an object that this pass creates first, such as a Pod's ServiceAccount."""
        return error.status in (403, 404) and any(
            kind_rank(other.id.type) < kind_rank(desired.id.type)
            and other.id not in self._seen.live
            and (f'"{other.id.name}" not found' in str(error) or f"{other.id.name} was found" in str(error))
            for other in target.desired
        )
