"""What a dry run compares: which files, on top of which decisions, against which baseline."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from reconciler.engine.baseline import after, as_if_run
from reconciler.engine.inputs import Inputs, Loaded, read_inputs, without_state
from reconciler.engine.preflight import preflight
from reconciler.engine.recovery import recovered
from reconciler.engine.request import Request
from reconciler.git.repository import UNCOMMITTED, Repository
from reconciler.git.store import TRACKING
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem, Refusal, suggestion
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.connection import Connection
from reconciler.model.structs import replace
from reconciler.model.wait import DELIBERATE
from reconciler.plan.memo import Memo


def read_for_dry_run(repository: Repository, request: Request) -> tuple[Inputs, list[Problem]]:
    """Offline, falls back to whatever state is available, and warns of what is missing."""
    try:
        inputs = read_inputs(repository, repository.working)
    except Refusal as refusal:
        if not (request.offline and repository.checkout and refusal.problems[0].code.startswith("git-")):
            raise
        inputs = read_inputs(repository, repository.working, as_fetched=True)
        if inputs.branch.exists and not request.address.state_repo:
            message = f"the recorded decisions are as they were last fetched: {refusal}"
            return inputs, [Problem("no-state", message, "warning")]
        cause = f"cannot be read ({refusal})"
        return _without_decisions(repository, request, inputs.branch.name, cause)
    if request.offline and not inputs.branch.exists:
        if repository.may_lack_branches:
            return _without_decisions(repository, request, inputs.branch.name, "is not in this shallow clone")
        if repository.state_store is not None:
            message = (
                f"{repository.state_store.location} has no branch {inputs.branch.name}, so this is placed as if "
                "nothing ran yet. If the fleet has run, fetch that branch into it, or pass --state-repo."
            )
            return inputs, [Problem("no-state", message, "warning")]
    return inputs, []


def _without_decisions(repository: Repository, request: Request, name: str, cause: str) -> tuple[Inputs, list[Problem]]:
    """Continues without state if there is a `--base` to compare with, and refuses otherwise."""
    message = f'the state branch {cause}. Run "git fetch origin {name}:{TRACKING}{name}", or pass --state-repo.'
    if request.base is None:
        raise Refusal.of("no-state", message)
    return without_state(repository), [Problem("no-state", f"placed as if nothing ran yet, as {message}", "warning")]


def load_for_dry_run(inputs: Inputs, warnings: list[Problem], request: Request, memo: Memo) -> Loaded:
    with suppress(Refusal):  # The same error is raised again below.
        inputs.base = None if request.base is None else inputs.repository.base(request.base).commit
    problems = [*warnings, *preflight(inputs, request)]
    is_trusted = not request.offline and request.base is None and inputs.repository.state_store is not None
    unvetted = frozenset(() if request.offline or request.base is not None else _new_servers(inputs, request))
    for name in sorted(unvetted):
        message = (
            f"the default branch does not reach {name} this way, so it was not contacted. Merge it, or pass --base."
        )
        problems.append(_unvetted(inputs.fleet, name, message))
    found = Loaded.of(inputs, problems, recovered(inputs, request, unvetted) if is_trusted else None)
    found.unvetted = unvetted
    if request.base is not None:
        _against_base(found, inputs, request, request.base, memo)
    if found.baseline.fleet and inputs.repository.lacks(inputs.snapshot, found.baseline.fleet.commit):
        message = (
            f"these files lack commit {found.baseline.fleet.commit[:7]}, so what it changed shows as undone. "
            "Merge it in, or rebase."
        )
        found.problems.append(Problem("checkout-behind", message, "warning"))
    if request.without and not inputs.fleet.fatal:
        _without_clusters(found, inputs, request, memo)
    return found


def _new_servers(inputs: Inputs, request: Request) -> list[str]:
    """The clusters whose `server` connection is not on the default branch.

    A server is sent our credentials, so the files under review may not choose one, even with no base given.
    """
    connector, store, merged = request.connector(), inputs.repository.upstream, list[Connection]()
    asking = {
        name: each.spec.connection for name, each in inputs.fleet.clusters.items() if connector.connection(each).server
    }
    with suppress(Refusal):
        if asking and store and (tip := store.resolve(None)):
            merged = [each.spec.connection for each in inputs.fleet_at(tip.commit).clusters.values()]
    return [name for name, connection in asking.items() if connection not in merged]


def _unvetted(fleet: Fleet, name: str, message: str) -> Problem:
    return fleet.origin(fleet.clusters[name]).at("spec", "connection").problem("unvetted", message).as_warning()


def _against_base(found: Loaded, inputs: Inputs, request: Request, ref: str, memo: Memo) -> None:
    try:
        commit = inputs.base or inputs.repository.base(ref).commit
        base = inputs.fleet_at(commit)
    except Refusal as refusal:
        if refusal.problems[0].code != "no-fleet":
            raise
        base = None  # The change under review is the one that adds the fleet.
    if base is not None and base.fatal:
        found.problems.append(Problem("base-refused", f"the base does not load: {base.fatal[0]}", "warning"))
    elif base is not None and found.state.fleet:
        found.baseline = after(inputs, base, commit, found.state, request.now(), memo, DELIBERATE)
    elif base is not None:
        found.baseline = as_if_run(inputs, base, commit, request.now(), memo)
    if request.offline:  # No cluster is contacted, so show exactly what the merge would do.
        found.start = found.baseline
        return
    vetted = None if base is None or base.fatal else base
    written = inputs.load(inputs.tree, vetted) if vetted and vetted.tenants else inputs.fleet
    fleet, found.unvetted = _trusting(written, vetted)
    found.problems += _ignored_connections(written, fleet, found.unvetted)
    found.planner = inputs.planner_of(fleet, inputs.snapshot.commit)


def _trusting(fleet: Fleet, base: Fleet | None) -> tuple[Fleet, frozenset[str]]:
    """The fleet with its base's connections and Prometheus, which a pull request must not set, and its new clusters."""
    known, clusters, unvetted = base.clusters if base else {}, dict(fleet.clusters), set()
    for name, cluster in fleet.clusters.items():
        if vetted := known.get(name) or known.get(cluster.spec.renamed_from or ""):
            kept = {"connection": _reached(vetted), "prometheus": vetted.spec.prometheus}
            clusters[name] = cluster.replace(spec=cluster.spec.replace(**kept))
        else:
            unvetted.add(name)
    return replace(fleet, clusters=clusters), frozenset(unvetted)


def _reached(cluster: Cluster) -> Connection:
    """The connection with its default context made explicit, so that it survives a rename."""
    return cluster.spec.connection.replace(context=cluster.context)


def _ignored_connections(written: Fleet, trusted: Fleet, unvetted: frozenset[str]) -> Iterator[Problem]:
    for name, cluster in written.clusters.items():
        if name in unvetted:
            message = f"{name} is not in the base, so it was not contacted"
        elif _reached(cluster) != trusted.clusters[name].spec.connection:
            message = f"{name} was reached with the base's connection. Review this one: it applies after the merge."
        else:
            continue
        yield _unvetted(written, name, message)


def _without_clusters(found: Loaded, inputs: Inputs, request: Request, memo: Memo) -> None:
    """Plans without the `--without` clusters. The files become the baseline, so only the effect of the loss shows."""
    fleet = inputs.fleets[UNCOMMITTED] = found.planner.fleet
    found.without = _chosen(fleet, request.without)
    found.start = found.baseline = after(inputs, fleet, UNCOMMITTED, found.state, request.now(), memo)
    remaining = {name: cluster for name, cluster in fleet.clusters.items() if name not in found.without}
    found.planner = inputs.planner_of(replace(fleet, clusters=remaining), inputs.snapshot.commit)


def _chosen(fleet: Fleet, words: Sequence[str]) -> tuple[str, ...]:
    known: dict[str, list[str]] = {}
    for name, cluster in fleet.clusters.items():
        for word in (name, *(f"{key}={value}" for key, value in cluster.labels.items())):
            known.setdefault(word, []).append(name)
    if unknown := [word for word in words if word not in known]:
        raise Refusal(*(Problem("unknown-reference", f'no cluster is "{w}". {suggestion(w, known)}') for w in unknown))
    return tuple(sorted({name for word in words for name in known[word]}))
