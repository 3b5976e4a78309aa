"""The state branch's README: the fleet at a glance, as a git host shows it."""

from reconciler.documents.markdown import inert
from reconciler.model.problems import listing
from reconciler.model.results.summaries import outages, progress, wait_of
from reconciler.model.state import Decision, Health, State, Sync


def readme(state: State) -> str:
    fleet = state.fleet
    assert fleet is not None
    lines = [
        f"# Fleet {fleet.name}",
        "",
        f"Written by reconciler from {inert(fleet.source.ref)} at {fleet.commit}. Do not edit this branch.",
        "",
        "| Intent | Revision | Clusters | State | History |",
        "|---|---|---|---|---|",
        *(_intent_row(decision, state) for _, decision in sorted(state.decisions.items())),
        "",
        "| Cluster | Reachable | Since | Targets |",
        "|---|---|---|---|",
    ]
    for name, status in sorted(state.status.items()):
        reachable = "yes" if status.reachable else f"no: {inert(status.message or '')}"
        since = f"{status.since:%Y-%m-%d %H:%M} UTC"
        lines.append(f"| [{name}](status/{name}.yaml) | {reachable} | {since} | {len(status.targets)} |")
    return "\n".join(lines) + "\n"


def _intent_row(decision: Decision, state: State) -> str:
    name = decision.intent
    notes = [f"Held: {inert(decision.hold.reason)}"] if decision.hold else []
    notes += [inert(text[0].upper() + text[1:]) for text in (progress(decision, state), *outages(decision)) if text]
    troubled: dict[str, list[str]] = {}
    for target in decision.targets:
        status = state.status_of(name, target.cluster)
        word = status.health if status.sync == Sync.APPLIED else status.sync
        if (wait := wait_of(decision, target, state)) and not decision.failed:
            troubled.setdefault(f"Waits for {inert(wait.in_full)},", []).append(target.cluster)
        elif word != Health.HEALTHY:
            troubled.setdefault(word, []).append(target.cluster)
    notes += [f"{word} on {listing(clusters)}" for word, clusters in troubled.items()]
    cells = (
        f"[{name}](decisions/{name}.yaml)",
        str(decision.desired.number) if decision.desired else "",
        listing(target.cluster for target in decision.staying),
        "; ".join(notes) or ("Healthy" if decision.targets else "Runs nowhere"),
        f"[history](history/{name}.yaml)" if decision.hold or decision.targets else "",
    )
    return f"| {' | '.join(cells)} |"
