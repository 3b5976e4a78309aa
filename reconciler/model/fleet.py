"""A fleet as loaded from one tree of files."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from reconciler.model.problems import Origin, Problem, Refusal
from reconciler.model.spec.approval import Approval
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.fields import Document
from reconciler.model.spec.flavor import Flavor
from reconciler.model.spec.freeze import Freeze
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.network import Network
from reconciler.model.spec.placement import Group, PlacementPolicy
from reconciler.model.spec.rollout import RolloutPolicy
from reconciler.model.spec.settings import Settings
from reconciler.model.spec.tenant import Tenant
from reconciler.model.structs import replace
from reconciler.model.tree import Tree


class Broken(Struct, frozen=True):
    """An intent that has a name and did not load."""

    file: str
    problems: tuple[Problem, ...]
    namespace: str | None = None


class Fleet(Struct, frozen=True):
    tree: Tree
    files: Mapping[str, Any]
    """The parsed files by path, so that loading another commit does not parse the same files again."""
    digests: Mapping[str, str]
    """The digest of each parsed file, by path."""
    settings: Settings
    clusters: Mapping[str, Cluster]
    flavors: Mapping[str, Flavor]
    policies: Mapping[str, PlacementPolicy]
    rollout_policies: Mapping[str, RolloutPolicy]
    freezes: Mapping[str, Freeze]
    approvals: Mapping[str, Approval]
    groups: Mapping[str, Group]
    networks: Mapping[str, Network]
    tenants: Mapping[str, Tenant]
    intents: Mapping[str, Intent]
    origins: Mapping[tuple[str, str], Origin]
    broken: Mapping[str, Broken]
    unreadable: tuple[Problem, ...]
    """Errors under intents/ that name no intent, so any missing intent may be in those files."""
    fatal: tuple[Problem, ...]
    """Errors in what every intent depends on. They refuse the commit."""
    notices: tuple[Problem, ...]
    """Problems that neither hold an intent nor refuse the commit."""

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def problems(self) -> list[Problem]:
        held = [problem for broken in self.broken.values() for problem in broken.problems]
        return [*self.fatal, *self.unreadable, *held, *self.notices]

    def origin(self, document: Document) -> Origin:
        return self.origins[document.kind, document.metadata.name]

    def tenant_at(self, file: str) -> Tenant | None:
        return next((tenant for tenant in self.tenants.values() if tenant.owns(file)), None)

    def located(self, problem: Problem) -> Problem:
        """Moves a problem in a built-in template or another repository to the intent's `spec.source` line."""
        origin = self.origins.get(("Intent", problem.intent or ""))
        with suppress(Refusal):
            if origin and problem.file and not self.tree.exists(problem.file):
                line = origin.at("spec", "source").line
                return replace(problem, message=str(problem), file=origin.file, line=line)
        return problem
