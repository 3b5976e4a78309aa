"""The parts of an Intent that say what to run: its source, and the edits made to what that gives."""

import re
from typing import Annotated, Any

from reconciler.model.spec.fields import EXPRESSION, OR_EXPRESSION, Flag, Name, Text, Values
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.validators import after, limits, scalar_or_map

_KINDS = ("template", "path", "helm", "manifests")
_EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(?:[-+][-+.0-9A-Za-z]+)?")


def is_pinned(version: str) -> bool:
    return _EXACT_VERSION.fullmatch(version) is not None


def is_chart_repository(url: str) -> bool:
    return re.fullmatch(r"(https?|oci)://[^/@\s]+(/\S*)?", url) is not None


class ValuesFile(Part):
    path: Text = field("A file of the fleet, which may be encrypted with SOPS.")
    optional: Flag = field("The file need not exist.", default=False)


class Helm(Part):
    chart: Text = field("A folder of the fleet or, with repo, a chart's name.")
    repo: Text | None = field("A chart repository's URL, or oci://HOST/PATH.", default=None)
    version: Text | None = field("With repo: an exact version.", default=None)
    release_name: Annotated[Name, OR_EXPRESSION] | None = field(
        "The release's name. Default: the intent's name.", default=None
    )
    values_files: list[Annotated[Text | ValuesFile, scalar_or_map]] = field(
        "Values files in the fleet, layered in order.", default_factory=list
    )

    @check
    def _is_repeatable(self) -> None:
        if self.repo is None and (self.version is not None or "://" in self.chart):
            raise ValueError("a chart from elsewhere needs repo, chart and version; one in git needs only chart")
        if self.repo is not None and not (is_chart_repository(self.repo) or EXPRESSION in self.repo):
            raise Invalid("write https://HOST/PATH or oci://HOST/PATH, with no password in it", "repo")
        if self.repo is not None and not (is_pinned(self.version or "") or EXPRESSION in (self.version or "")):
            raise Invalid("give an exact version like 1.4.2, so that git alone says what runs", "version")


class GitSource(Part):
    url: Text = field("The repository.")
    ref: Text = field("A tag or a commit.")


class SourceSpec(Part):
    template: Annotated[Name, OR_EXPRESSION] | None = field("A built-in template, or one in templates/.", default=None)
    path: Text | None = field("A manifest file, a Kustomize folder, or a folder of manifests.", default=None)
    helm: Helm | None = field("A Helm chart.", default=None)
    manifests: list[Values] | None = field("Inline Kubernetes objects.", default=None)
    git: GitSource | None = field("The repository that has the path or the chart.", default=None)

    @check
    def _exactly_one(self) -> None:
        if len(self.given.intersection(_KINDS)) != 1:
            given = [kind for kind in _KINDS if kind in self.given]
            raise ValueError(
                f"give exactly one of {', '.join(_KINDS)}" + (f", not {' and '.join(given)}" if given else "")
            )
        if self.git and not (self.path or (self.helm and not self.helm.repo)):
            raise Invalid("git goes with path, or with a chart that has no repo; remove it", "git")

    @property
    def kind(self) -> str:
        return next(filter(self.__dict__.get, _KINDS), "manifests")

    @property
    def reads_values(self) -> bool:
        return self.kind in ("template", "helm")


class Image(Part):
    name: Text = field("The image as the source has it, without its tag.")
    new_name: Text | None = field("Another repository.", default=None)
    new_tag: Annotated[str, limits(pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}$"), OR_EXPRESSION] | None = field(
        "Another tag.", default=None
    )
    digest: Annotated[str, limits(pattern=r"^[a-z0-9]+:[0-9a-f]{32,}$"), OR_EXPRESSION] | None = field(
        "A digest, such as sha256:....", default=None
    )

    @check
    def _changes_something(self) -> None:
        if not (self.new_name or self.new_tag or self.digest):
            raise ValueError("give newName, newTag or digest")


class ObjectMatch(Part):
    kind: Text = field("The objects' kind.")
    name: Text | None = field("Default: every object of the kind.", default=None)
    namespace: Text | None = field("Default: any namespace.", default=None)

    def matches(self, kind: str, namespace: str, name: str) -> bool:
        return self.kind == kind and self.name in (None, name) and self.namespace in (None, namespace)


class Patch(Part):
    target: ObjectMatch = field("The objects to patch.")
    merge: Values | None = field("A strategic merge patch.", default=None)
    json_: list[Values] | None = field("An RFC 6902 patch.", default=None)

    @check
    def _exactly_one(self) -> None:
        if (self.merge is None) == (self.json_ is None):
            raise ValueError("give exactly one of merge and json")


def _pointer(text: Any) -> Any:
    if not re.fullmatch("(/[^/]+)+", text) or re.fullmatch("/(apiVersion|kind|metadata(/name|/namespace)?)", text):
        raise ValueError("write a JSON pointer like /spec/replicas, to something other than the object's identity")
    return text


class IgnoredDifference(ObjectMatch):
    paths: Annotated[list[Annotated[str, after(_pointer)]], limits(min_length=1)] = field(
        "JSON pointers to fields that keep their live values."
    )
