"""Makes each finding an error, or a warning if the cluster's version may differ from the models on that point."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from reconciler.model.k8s.objects import SECRET, Manifest
from reconciler.model.problems import Problem, suggestion
from reconciler.model.values import digest
from reconciler.render.schemas import models, removals
from reconciler.render.schemas.fields import Violation, findings
from reconciler.render.schemas.removals import Release

_MOST_REMEMBERED = 50_000
_remembered: dict[str, tuple[Violation, ...]] = {}


def check(manifest: Manifest, version: str | None, served: Collection[str] | None) -> list[Problem]:
    """`version` is the cluster's, and `served` its APIs, as in "apps/v1" and "apps/v1/Deployment", where known."""
    if served is None and not (manifest.set_once or manifest.pinned) and _remembered.get(manifest.digest) == ():
        return []
    api_version, (group, kind) = manifest.body["apiVersion"], manifest.id.type
    if not models.is_built_in(group):
        return []
    release, model = _release(version), models.kinds(api_version).get(kind)
    if not (model if served is None else f"{api_version}/{kind}" in served):
        problem = _unknown_kind(manifest, served)
        is_unsure = served is None and _may_differ(release, api_version, removals.removed_in(api_version, kind))
        return [problem.as_warning() if is_unsure else problem]
    problems = []
    for code, path, message, field in _findings(manifest, model) if model else ():
        problem = manifest.origin.at(*path).problem(code, f"{manifest.id}: {message}")
        is_unsure = _may_differ(release, api_version, removals.FIELDS.get(field))
        problems.append(problem.as_warning() if is_unsure else problem)
    return problems


@lru_cache(maxsize=256)
def _release(version: str | None) -> Release | None:
    numbers = re.match(r"v?([0-9]+)\.([0-9]+)", version or "")
    return (int(numbers[1]), int(numbers[2])) if numbers else None


def _may_differ(release: Release | None, api_version: str, removed: Release | None) -> bool:
    """Whether the cluster may have what the models lack. An alpha or beta version changes from release to release."""
    if release is None:
        return False
    if release > models.release():
        return True
    return release < (removed or models.release()) and bool(removed or _is_unstable(api_version))


def _is_unstable(api_version: str) -> bool:
    return re.search("(alpha|beta)[0-9]+$", api_version) is not None


def _findings(manifest: Manifest, model: str) -> tuple[Violation, ...]:
    body = manifest.body
    key = digest(body) if manifest.set_once or manifest.pinned else manifest.digest  # The latter omits some fields.
    if (found := _remembered.get(key)) is None:
        if manifest.id.type == SECRET and "sops" in body:  # Any of its values may be ciphertext, which is text.
            body = {name: value for name, value in body.items() if name != "sops" and not _is_ciphertext(value)}
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        found = _remembered[key] = tuple(findings(body, model))
    return found


def _is_ciphertext(value: object) -> bool:
    return isinstance(value, str) and value.startswith("ENC[")


def _unknown_kind(manifest: Manifest, served: Collection[str] | None) -> Problem:
    api_version, (group, kind) = manifest.body["apiVersion"], manifest.id.type
    if served is None:
        lacks = "Kubernetes {}.{} has no".format(*models.release())
        offered = [(each, name) for each in models.api_versions() for name in models.kinds(each)]
    else:
        lacks = "the cluster serves no"
        pairs = (entry.rpartition("/")[::2] for entry in served)
        offered = [(each, name) for each, name in pairs if name[:1].isupper()]
        offered = [(each, name) for each, name in offered if models.is_built_in(each.rpartition("/")[0])]
    message = f"{lacks} {kind} in {api_version}"
    if removed := removals.removed_in(api_version, kind):
        message += ", which was removed in {}.{}".format(*removed)
    beside = [name for each, name in offered if each == api_version]
    if homes := sorted((each for each, name in offered if name == kind), reverse=True):
        best = min(homes, key=lambda each: (each.rpartition("/")[0] != group, _is_unstable(each)))
        place, way_out = "apiVersion", f'Write "apiVersion: {best}", and the fields that it has.'
    elif kind in models.kinds(api_version):
        place, way_out = "apiVersion", "Upgrade the cluster or turn that API on, or leave the object out."
    elif removed:
        place, way_out = "apiVersion", "No other version has that kind, so remove the object."
    elif beside:
        place, way_out = "kind", suggestion(kind, beside)
    elif near := get_close_matches(f"{api_version}/{kind}"[:200], map("/".join, offered), n=1, cutoff=0.8):
        place, way_out = "apiVersion", "Did you mean {2} in {0}?".format(*near[0].rpartition("/"))
    else:
        place, way_out = "apiVersion", "Fix the apiVersion; a custom kind's API group contains a dot."
    return manifest.origin.at(place).problem("unknown-kind", f"{manifest.id}: {message}. {way_out}")
