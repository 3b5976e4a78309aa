"""Writes the reference pages from the models and the commands. `make docs` runs it."""

import inspect
import re
from datetime import timedelta
from itertools import groupby
from typing import Annotated, Literal, get_args, get_origin, get_type_hints

import click

from reconciler.cli import main
from reconciler.cli.options import Options
from reconciler.documents.load import KINDS
from reconciler.model.k8s.units import span
from reconciler.model.spec.part import Part, key_of
from reconciler.model.spec.requires import Test
from reconciler.model.spec.selector import Selector
from tests.docs.pages import ROOT

NOTE = "<!-- Written by `make docs` from the {}. Edit those. -->"
SHARED = {Selector: "selector", Test: "test"}


def parts(annotation):
    yield annotation
    for each in get_args(annotation)[:1] if get_origin(annotation) is Annotated else get_args(annotation):
        yield from parts(each)


def is_model(annotation):
    return inspect.isclass(annotation) and issubclass(annotation, Part)


def field_line(key, field, annotation):
    found = list(parts(annotation))
    choices = [value for each in found if get_origin(each) is Literal for value in get_args(each)]
    notes = ["required"] * field.is_required + ["list"] * any(get_origin(each) is list for each in found[:2])
    notes += [f"[{SHARED[each]}](#{SHARED[each]})" for each in found if is_model(each) and each in SHARED]
    notes += ["/".join(f"`{each}`" for each in choices)] * (len(choices) > 1)
    default = span(field.default) if isinstance(field.default, timedelta) else field.default
    if default and isinstance(default, str | int | float) and "Default" not in field.description:
        notes.append(f"default `{default}`")
    return f"`{key}`{f' ({text})' if (text := ', '.join(notes)) else ''}: {field.description}"


def field_lines(model, path, seen):
    """`seen` has the path under which each class's own fields were first listed."""
    types = {key_of(name): each for name, each in get_type_hints(model).items()}

    def owner(name):
        return next(each for each in model.__mro__ if name in inspect.get_annotations(each))

    for base, names in groupby(model.fields, owner):
        fields = {key_of(name): model.fields[name] for name in names}
        if base in seen and len(fields) > 2:
            yield f"- {', '.join(f'`{key}`' for key in fields)}: As in `{seen[base]}`."
            continue
        seen[base] = path
        for key, field in fields.items():
            yield f"- {field_line(key, field, types[key])}"
            for below in dict.fromkeys(filter(is_model, parts(types[key]))):
                if below not in SHARED:
                    yield from (f"  {line}" for line in field_lines(below, f"{path}.{key}", seen))


def fields_page():
    seen, intro = (
        {},
        "Every document has `apiVersion: reconciler/v1`, `kind`, `metadata` and a `spec` with these fields.",
    )
    blocks = ["# Look up a field", NOTE.format("models in reconciler/model/spec"), intro]
    for kind in dict.fromkeys(("Intent", "Cluster", *KINDS)):
        model, home = KINDS[kind]
        lines = field_lines(get_type_hints(model)["spec"], kind, seen)
        blocks += [f"## {kind}", f"{model.__doc__} It belongs in `{home}`.", "\n".join(lines)]
    for model, name in SHARED.items():
        blocks += [f"## {name.title()}", model.__doc__, "\n".join(field_lines(model, name, seen))]
    return "\n\n".join(blocks) + "\n"


def commands(context=None):
    context = context or click.Context(main, info_name="reconcile")
    yield context
    for name, below in getattr(context.command, "commands", {}).items():
        yield from commands(click.Context(below, context, name))


def option_line(option, context):
    usage, text = option.get_help_record(context)
    text = re.sub(r"\s*\[x>=\d+\]", "", text)
    return f"- `{usage}`: " + re.sub(r"\s*\[default: (.*)\]", r" Default: \1.", text).strip()


def commands_page():
    blocks, shared = ["# Look up a command", NOTE.format("commands in reconciler/cli")], {}
    for context in commands():
        command, lines = context.command, []
        arguments = [each.make_metavar(context) for each in command.params if isinstance(each, click.Argument)]
        for option in (each for each in command.params if isinstance(each, click.Option)):
            if option.name in Options.__struct_fields__:
                shared.setdefault(option.name, option_line(option, context).replace("|markdown|github", ""))
                lines += [option_line(option, context)] * (len(getattr(option.type, "choices", ())) > 2)
            else:
                lines.append(option_line(option, context))
        text = [" ".join(paragraph.split()) for paragraph in command.help.split("\n\n")]
        blocks += [f"## {' '.join([context.command_path, *arguments])}", *text, *filter(None, ["\n".join(lines)])]
    intro = "Every command but `demo` and `completion` takes these. Each has a variable, like `RECONCILER_REF`."
    return "\n\n".join([*blocks, "## Shared options", intro, "\n".join(shared.values())]) + "\n"


GENERATED = {ROOT / "docs/fields.md": fields_page, ROOT / "docs/commands.md": commands_page}

if __name__ == "__main__":
    for page, make in GENERATED.items():
        page.write_text(make(), encoding="utf-8")
