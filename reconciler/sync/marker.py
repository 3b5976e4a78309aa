"""The marker: the one ConfigMap that a fleet keeps on each cluster.

It names the cluster, so that a wrong kubeconfig is caught before it does harm. It holds the highest epoch
seen, which stops a writer with stale decisions, and the state branch and commit that the epoch came from.
It lists every kind ever applied, so that an object of a kind that git no longer mentions is still found.
And it backs up this cluster's part of the decisions, in case the state branch is lost.
"""

import base64
import gzip
import re
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import orjson
from msgspec import Struct

from reconciler.kube.api import Api
from reconciler.kube.discovery import CONFIG_MAPS, NAMESPACES
from reconciler.kube.errors import ApiError, or_none, retry_on_conflict
from reconciler.model.assignment import SyncContext
from reconciler.model.k8s.objects import SYSTEM_NAMESPACE, GroupKind, ObjectId
from reconciler.model.k8s.units import moment
from reconciler.model.migrations import migrated_decision
from reconciler.model.problems import Refusal, listing
from reconciler.model.spec.cluster import Cluster
from reconciler.model.state import FleetRecord, StateBackup
from reconciler.model.values import Json, dig

_FORMAT_1_NAMESPACE = "kube-system"
_BACKUP = "state.json.gz"
_MAX_BACKUP = 900_000
"""A ConfigMap holds 1 MiB. That is some 10,000 targets."""


def marker_name(fleet: str) -> str:
    return f"reconciler-{fleet}"


def marker_namespace(cluster: Cluster) -> str:
    return cluster.spec.namespaces[0] if cluster.spec.namespaces else SYSTEM_NAMESPACE


class Marker(Struct):
    api: Api
    context: SyncContext
    cluster: str
    home: str
    """The marker's namespace: the system namespace, or the first of those that the cluster is limited to."""
    _live: Json | None = None
    _abandoned: str | None = None

    @property
    def fleet(self) -> FleetRecord:
        return self.context.fleet

    @property
    def known_as(self) -> str | None:
        """The Cluster name under which this fleet has synced this cluster, if it has."""
        return self._data.get("cluster") if self._data.get("lineage") == self.fleet.lineage else None

    @property
    def rebuilt(self) -> datetime | None:
        with suppress(ValueError):
            return datetime.fromisoformat(self._data.get("rebuilt", "")).astimezone(UTC)
        return None

    @property
    def name(self) -> str:
        return marker_name(self.fleet.name)

    @property
    def namespace(self) -> str:
        """The namespace that the marker is in now, which may not be `home` yet."""
        return self._live["metadata"]["namespace"] if self._live else self.home

    @property
    def exists(self) -> bool:
        return self._live is not None

    @property
    def kinds(self) -> set[GroupKind]:
        return set(map(GroupKind.parse, self._data.get("kinds", "").split()))

    @property
    def backup(self) -> StateBackup | None:
        try:
            kept = orjson.loads(gzip.decompress(base64.b64decode(dig(self._live, "binaryData", _BACKUP) or "")))
            for decision in kept["decisions"]:
                migrated_decision(decision, kept["fleet"]["format"])
            return StateBackup.parse(kept)
        except (ValueError, LookupError, TypeError, OSError, EOFError, zlib.error):
            return None

    @property
    def _data(self) -> dict[str, str]:
        return (self._live or {}).get("data") or {}

    async def read(self) -> None:
        self._live = await self._find()
        known_as = self._data.get("cluster", self.cluster)
        if known_as != self.cluster and known_as in self.context.inventory:
            message = (
                f"its kubeconfig context reaches the cluster that this fleet knows as {known_as}. Fix the context; "
                f"or, if the cluster has truly changed hands, delete its ConfigMap {self.namespace}/{self.name}."
            )
            raise Refusal.of("wrong-cluster", message)

    async def _find(self) -> Json | None:
        """Looks in `home`, then where state format 1 kept the marker. If we may not move it, it is used there."""
        denial = None
        for namespace in (self.home, *[_FORMAT_1_NAMESPACE] * (self.home == SYSTEM_NAMESPACE)):
            try:
                if found := await self.api.get(CONFIG_MAPS, namespace, self.name):
                    return found
            except ApiError as error:
                if error.status != 403:
                    raise
                denial = error if namespace == self.home else denial
        if denial:
            raise denial
        return None

    @property
    def is_foreign(self) -> bool:
        return self._data.get("lineage", self.fleet.lineage) not in (self.fleet.lineage, self._abandoned)

    def take_over(self, running: Collection[ObjectId]) -> None:
        """Takes over the marker of another state branch with this fleet name, unless that still has objects here."""
        if running:
            raise self._foreign(f", which runs {listing(map(str, sorted(running)), 3)}")
        self._abandoned = self._data["lineage"]

    def _foreign(self, detail: str = "") -> Refusal:
        message = (
            f'the cluster is managed as fleet "{self.fleet.name}" from another state branch{detail}. Give this fleet a '
            "name of its own in reconciler.yaml. If it is this fleet and its state branch was lost, pass --recover."
        )
        return Refusal.of("other-fleet", message)

    def check_epoch(self) -> None:
        if self.is_foreign:
            raise self._foreign()
        if self._abandoned and self._data.get("lineage") == self._abandoned:
            return
        seen = self._data.get("epoch", "0")
        if not seen.isdecimal() or int(seen) > self.fleet.epoch:
            message = (
                f"the cluster has seen epoch {seen:.20} of this fleet, and ours is {self.fleet.epoch}, so a later pass "
                "has decided. Run again. If the state branch was wound back, restore it or pass --recover."
            )
            raise Refusal.of("superseded", message)
        commit, history = self._data.get("commit", ""), self.context.history
        is_ours = self._data.get("epochId") == self.fleet.epoch_id or int(seen) <= (self.fleet.recovered_epoch or 0)
        if history and re.fullmatch("[0-9a-f]{40}", commit) and not (is_ours or history.contains(commit)):
            message = (
                f"the cluster has seen commit {commit[:7]} of the state branch, which the branch no longer has, so it "
                "was wound back. Restore it, or pass --recover."
            )
            raise Refusal.of("superseded", message)

    async def claim(
        self,
        kinds: Collection[GroupKind],
        rebuilt: datetime | None,
        backup: Callable[[], StateBackup],
        *,
        renew: bool = False,
    ) -> None:
        """Record our epoch and these kinds, by compare-and-swap, before any object of those kinds is applied."""

        async def attempt() -> None:
            self.check_epoch()
            fleet, listed = self.fleet, "".join(sorted(f"{kind}\n" for kind in self.kinds.union(kinds)))
            data = {"cluster": self.cluster, "lineage": fleet.lineage, "epoch": str(fleet.epoch), "kinds": listed}
            data |= {"epochId": fleet.epoch_id} if fleet.epoch_id else {}
            data |= {"rebuilt": moment(rebuilt)} if rebuilt else {}
            if renew or not data.items() <= self._data.items():
                data |= {"commit": self.context.history.commit} if self.context.history else {}
                self._live = await self._write(data, backup())

        await retry_on_conflict(attempt, self.read)

    async def move_home(self) -> None:
        """Moves the marker to `home`. It is copied before it is deleted, and the copy wins, so it is never missing."""
        if (old := self._live) and self.namespace != self.home:
            try:
                self._live = await self._create({key: old.get(key) for key in ("data", "binaryData")})
                await self.api.delete(CONFIG_MAPS, old)
            except ApiError as error:
                if error.status not in (403, 409, 504):
                    raise
                await self.read()

    async def try_creating(self) -> None:
        """Dry-runs the marker's creation. An RBAC denial is ignored, as a dry run's user need not have that right."""
        try:
            await self._create({}, dry_run=True)
        except ApiError as error:
            if error.status != 409 and "cannot create resource" not in str(error):
                raise Refusal.of(
                    "apply-refused", f"ConfigMap {self.home}/{self.name} cannot be made: {error}"
                ) from None

    async def _create(self, content: Json, *, dry_run: bool = False) -> Json:
        body = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": self.name, "namespace": self.home},
            **content,
        }
        create = partial(self.api.create, CONFIG_MAPS, body, dry_run=dry_run)
        if self.home != SYSTEM_NAMESPACE:
            return await create()
        if made := await or_none(create()):
            return made
        try:
            await self.api.create(
                NAMESPACES, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.home}}, dry_run=dry_run
            )
        except ApiError as error:
            if error.status != 409:
                raise
        return body if dry_run else await create()

    async def _write(self, data: dict[str, str], backup: StateBackup) -> Json:
        packed = gzip.compress(backup.json, 1, mtime=0)
        kept = base64.b64encode(packed).decode() if len(packed) <= _MAX_BACKUP else ""
        content = {"data": data, "binaryData": {_BACKUP: kept}}
        if self._live is None:
            return await self._create(content)
        version = {"resourceVersion": self._live["metadata"]["resourceVersion"]}
        return await self.api.patch(CONFIG_MAPS, self._live, {"metadata": version, **content})
