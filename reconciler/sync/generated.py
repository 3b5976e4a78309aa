"""Values that a chart generates at random: the random part keeps its live value, and the rest follows git."""

import base64
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import groupby

from reconciler.model.k8s.paths import with_value
from reconciler.model.problems import FieldPath, dotted
from reconciler.model.structs import replace
from reconciler.render.sources.generated import TOKEN, decoded, is_encoded, text_at
from reconciler.sync.observe import Observation
from reconciler.sync.target import DesiredObject, TargetSync

_PLAIN = r"[\w+/=.-]"
_COMMON_NAME = b"\x06\x03\x55\x04\x03"
_ALTERNATIVE_NAMES = re.compile(rb"(?s)\x06\x03\x55\x1d\x11(\x01\x01.)?")
_BCRYPT = re.compile(r"\$2[aby]\$")


def keep_generated(target: TargetSync, seen: Observation) -> None:
    listed = ((each, i, item) for each in (target.desired, target.hooks) for i, item in enumerate(each))
    items = [found for found in listed if (manifest := found[2].manifest) and manifest.generated]
    pairs = [
        (text_at(item.body, p), text_at(seen.live.get(item.id, {}), p)) for *_, item in items for p in _paths(item)
    ]
    kept = {drawn: live for drawn, live in pairs if drawn and live}
    # Git's part changes only with a new revision. Until then, a manual edit of the value is left alone.
    is_new = (
        target.earlier.revision != target.work.target.revision or target.earlier.digest != target.work.target.digest
    )
    for within, index, item in items:
        assert item.manifest and item.manifest.generated
        tokens = item.manifest.generated.tokens
        for path in _paths(item):
            drawn, live = text_at(item.body, path), text_at(seen.live.get(item.id, {}), path)
            if drawn is None or (live is not None and not is_new):
                continue
            wanted = _merged(drawn, live, tokens, kept)
            if wanted is None:
                message = (
                    f"{item.id}: {dotted(path)} is partly a random value, and git has changed the rest. Give the "
                    "chart a fixed value or an existing Secret; or edit the live value to match; or delete the object."
                )
                target.fail("generated-value", message, item.origin)
            elif wanted != (drawn if live is None else live):
                value = base64.b64encode(wanted.encode()).decode() if is_encoded(item.body, path) else wanted
                body, rest = with_value(item.body, path, value), tuple(p for p in item.set_once if p != path)
                within[index] = item = replace(item, body=body, set_once=rest, is_changed=live is not None)
                target.decrypted.append(body)


def _paths(item: DesiredObject) -> tuple[FieldPath, ...]:
    return item.manifest.generated.paths if item.manifest and item.manifest.generated else ()


def _merged(drawn: str, live: str | None, tokens: Collection[str], kept: Mapping[str, str]) -> str | None:
    """The rendered value with the live value's random parts, or None if the two cannot be merged.

    `kept` maps each whole generated value of this render to its live value.
    """
    fixed, holes = _split(drawn, tokens)
    if live is None:
        return _joined(fixed, [kept.get(hole, hole) for hole in holes])
    if (inner := decoded(drawn)) and (inner_live := decoded(live)):
        wanted = _merged(inner, inner_live, tokens, kept)
        return live if wanted == inner_live else wanted and base64.b64encode(wanted.encode()).decode()
    if _BCRYPT.search(drawn) and not any(each.isalnum() for each in kept):
        return drawn if drawn != live else live  # Only the salt is random, and the password may have changed.
    if _names_in(drawn) != _names_in(live) and _names_in(drawn) and _names_in(live):
        return None
    # Punctuation next to a hole may be random too.
    pattern = _joined(
        [re.escape(_trimmed(text, index, holes)) for index, text in enumerate(fixed)],
        [f"{_PLAIN}+" if re.fullmatch(f"{_PLAIN}+", hole) else ".+" for hole in holes],
    )
    if not holes or not any(map(TOKEN.search, fixed)) or re.fullmatch(pattern, live, re.DOTALL):
        return live
    unknown, words = [hole for hole in holes if hole not in kept], set(TOKEN.findall("\n".join(fixed)))
    found = [each for each in TOKEN.findall(live) if len(each) in map(len, unknown) and each not in words]
    if list(map(len, found)) != list(map(len, unknown)) or any(len(each) < 8 for each in found):
        return None
    return _joined(fixed, [{**kept, **dict(zip(unknown, found, strict=True))}[hole] for hole in holes])


def _split(text: str, tokens: Collection[str]) -> tuple[list[str], list[str]]:
    """The fixed parts of the text, and the holes (random parts) between them."""
    fixed, holes, end = [], [], 0
    for is_drawn, run in groupby(TOKEN.finditer(text), lambda token: token[0] in tokens):
        words = list(run)
        if is_drawn:
            fixed.append(text[end : words[0].start()])
            holes.append(text[words[0].start() : (end := words[-1].end())])
    return [*fixed, text[end:]], holes


def _trimmed(text: str, index: int, holes: list[str]) -> str:
    def edge(hole: str) -> str:
        return "[+/=._-]*" if re.fullmatch(f"{_PLAIN}+", hole) else r"[\W_]*"

    text = re.sub(f"^{edge(holes[index - 1])}", "", text) if index else text
    return re.sub(rf"{edge(holes[index])}\Z", "", text) if index < len(holes) else text


def _joined(fixed: list[str], holes: list[str]) -> str:
    return "".join(text + hole for text, hole in zip(fixed, (*holes, ""), strict=True))


def _names_in(text: str) -> set[bytes]:
    """A certificate's DNS names and addresses or, with none, its common name. DER has a tag, a length and a value."""
    with suppress(ValueError, IndexError):
        der = base64.b64decode(found[1]) if (found := re.search("BEGIN CERTIFICATE-----([^-]+)", text)) else b""
        if alternative := _ALTERNATIVE_NAMES.search(der):
            (_, extension), *_ = _values(der[alternative.end() :])
            (_, names), *_ = _values(extension)
            return {name for tag, name in _values(names) if tag in (0x82, 0x87)}
        if _COMMON_NAME in der:  # The subject's comes after the issuer's.
            return {next(_values(der.rpartition(_COMMON_NAME)[2]), (0, b""))[1]}
    return set()


def _values(der: bytes) -> Iterator[tuple[int, bytes]]:
    while len(der) > 1:
        start = 2 + (der[1] - 0x80 if der[1] > 0x80 else 0)
        end = start + (int.from_bytes(der[2:start]) if start > 2 else der[1])
        yield der[0], der[start:end]
        der = der[end:]
