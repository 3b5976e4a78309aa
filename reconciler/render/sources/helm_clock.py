"""A chart's `now`, which Helm has no option to set. Read from the real clock, it would change on every pass."""

import re
from collections.abc import Mapping
from datetime import datetime

from reconciler.render.sources.charts import unpacked

_QUOTED = rb'"(?:\\.|[^"\\\n])*+"|`[^`]*+`|/\*.*?(?:\*/|\Z)'
_ACTION = re.compile(rb"(?s)\{\{(?:%s|(?!\}\}).)*+" % _QUOTED)
_NOW_OR_QUOTED = re.compile(rb"(?s)%s|(?<![\w.$])now\b" % _QUOTED)


def at_time(files: Mapping[str, bytes], time: datetime) -> dict[str, bytes]:
    """The files with each call of `now` replaced by `time`. A package that contains such a call is unpacked."""
    fixed = b'(toDate "2006-01-02T15:04:05Z07:00" "%s")' % time.isoformat(timespec="seconds").encode()

    def in_action(action: re.Match[bytes]) -> bytes:
        return _NOW_OR_QUOTED.sub(lambda word: fixed if word[0] == b"now" else word[0], action[0])

    edited = {}
    for path, data in unpacked(files):
        is_template = "/templates/" in path and not path.endswith("/NOTES.txt")
        if is_template and b"now" in data and (text := _ACTION.sub(in_action, data)) != data:
            edited[path] = text
    found = dict(files)
    while packages := [p for p in found if p.endswith(".tgz") and any(e.startswith(f"{p[:-4]}/") for e in edited)]:
        found |= dict(unpacked({path: found.pop(path) for path in packages}, levels=1))
    return found | edited
