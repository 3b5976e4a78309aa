"""The page as one file that loads nothing from outside."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files

from reconciler.model.values import Json

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
_SCRIPTS = ("elements.js", "parts.js", "fleet.js", "details.js", "app.js")


def page(data: Json) -> str:
    def read(name: str) -> str:
        return files(__package__).joinpath(name).read_text(encoding="utf-8")

    script = "\n".join(('"use strict";', *map(read, _SCRIPTS)))
    own = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    lines = (
        " ".join(filter(None, (i["title"], i["intent"], *i["clusters"][:8], *i["causes"]))) for i in data["attention"]
    )
    parts = {
        "policy": f"{_POLICY}; script-src 'sha256-{own}'",
        "title": escape(f"Fleet {data['name'] or ''}"),
        "style": read("style.css"),
        "plain": "".join(f"<p>{escape(line)}</p>" for line in (data["verdict"], *lines)),
        # With no "<" in it, nothing in the data can end its element.
        "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        "script": script,
    }
    return read("page.html").format(**parts)
