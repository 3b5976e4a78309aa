"""JSON Schemas of the documents, for editors."""

import inspect
import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from reconciler.documents.load import KINDS
from reconciler.model.spec.part import core_schema
from reconciler.model.values import Json

ANY_KIND = "any"
_DRAFT = "http://json-schema.org/draft-07/schema#"  # The newest that yaml-language-server reads in full.


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Json:
        kind, found = schema["cls"], self.generate_inner(schema["schema"])
        about = {"description": inspect.cleandoc(kind.__doc__)} if kind.__doc__ else {}
        return found | about | {"title": kind.__name__, "additionalProperties": False}

    def model_field_schema(self, schema: Any) -> Json:
        return super().model_field_schema(schema) | {key: text for key, text in schema["metadata"].items() if text}

    def nullable_schema(self, schema: Any) -> Json:
        """An editor's complaint about a wrong value is clearer without "or null"."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Json:
        return {
            key: value for key, value in super().default_schema(schema).items() if (key, value) != ("default", None)
        }


def schema_of(kind: str) -> Json:
    if kind != ANY_KIND:
        schema = _Generator(ref_template="#/definitions/{model}").generate(core_schema(KINDS[kind][0]))
        definitions = schema.pop("$defs", {})
        for field in ("kind", "spec"):
            schema["properties"][field]["description"] = schema["description"]
        return {"$schema": _DRAFT, **schema, "definitions": definitions}
    schemas = {kind: schema_of(kind) for kind in KINDS}
    definitions = {name: part for schema in schemas.values() for name, part in schema.pop("definitions").items()}
    return {
        "$schema": _DRAFT,
        "description": "A document of a fleet.",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(KINDS), "description": "What the document describes."}},
        "allOf": [
            {
                "if": {"required": ["kind"], "properties": {"kind": {"const": kind}}},
                "then": {"$ref": f"#/definitions/{kind}"},
            }
            for kind in KINDS
        ],
        "definitions": definitions | {k: {f: v for f, v in s.items() if f != "$schema"} for k, s in schemas.items()},
    }


def schema_files() -> dict[str, str]:
    return {f"{kind.lower()}.json": json.dumps(schema_of(kind), indent=2) + "\n" for kind in (ANY_KIND, *KINDS)}
