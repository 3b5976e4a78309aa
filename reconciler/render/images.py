"""`images`: other names, tags and digests for the images that containers run."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from reconciler.model.k8s.objects import Manifest
from reconciler.model.problems import Origin, suggestion
from reconciler.model.spec.source import Image
from reconciler.model.structs import replace

_REFERENCE = re.compile(r"(?P<name>.*?)(?::(?P<tag>[^:/@]+))?(?:@(?P<digest>.+))?", re.DOTALL)


def image_name(reference: str) -> str:
    """Without its tag or digest."""
    return _parts(reference)[0]


def image_names(objects: Iterable[Any]) -> set[str]:
    """Of the images that containers run, in custom resources too."""
    found: set[str] = set()

    def note(reference: str) -> str:
        found.add(image_name(reference))
        return reference

    _edited(list(objects), note)
    return found


def with_images(manifests: Sequence[Manifest], images: Sequence[tuple[Image, Origin]]) -> Sequence[Manifest]:
    """Every entry matches the name that the source gave, so an override can follow a `newName`."""
    if not images:
        return manifests
    seen: set[str] = set()

    def changed(reference: str) -> str:
        name, tag, digest = _parts(reference)
        seen.add(original := name)
        for image in (image for image, _ in images if image.name == original):
            name = image.new_name or name
            tag, digest = (image.new_tag, image.digest) if image.new_tag or image.digest else (tag, digest)
        return name + (f":{tag}" if tag else "") + (f"@{digest}" if digest else "")

    result = [replace(manifest, body=_edited(manifest.body, changed)) for manifest in manifests]
    for image, origin in images:
        if image.name not in seen:
            raise origin.refusal("no-match", f'no container runs "{image.name}". {suggestion(image.name, seen)}')
    return result


def _parts(reference: str) -> tuple[str, str | None, str | None]:
    parts = _REFERENCE.fullmatch(reference)
    assert parts is not None
    return parts["name"], parts["tag"], parts["digest"]


def _edited(value: Any, edit: Callable[[str], str], is_container: bool = False) -> Any:
    if isinstance(value, list):
        return [_edited(item, edit, is_container) for item in value]
    if not isinstance(value, dict):
        return value
    if is_container and isinstance(value.get("image"), str):
        return {**value, "image": edit(value["image"])}
    return {key: _edited(item, edit, key in ("containers", "initContainers")) for key, item in value.items()}
