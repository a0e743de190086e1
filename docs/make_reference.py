"""Prints reference.md, from the commands, the config's schema and the components' docstrings."""

import inspect
import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import typer
import yaml

from metacl.cli import app
from metacl.training.config.components import BUILT_IN, options
from metacl.training.config.keys import Config
from metacl.training.config.section import Section
from metacl.training.sweep import Sweep


def commands(group: Any = None, prefix: str = "metacl") -> Iterator[tuple[str, Any]]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def row(name: str, default: Any, meaning: str) -> str:
    shown = yaml.safe_dump([default], default_flow_style=True).strip()[1:-1]
    return f"| `{name}` | {'' if default is None else f'`{shown}`'} | {' '.join(meaning.split())} |"


def keys(section: type[Section], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        kind = field.annotation
        if inspect.isclass(kind) and issubclass(kind, Section):
            yield from keys(kind, f"{name}.")
            continue
        literal = next((k for k in (kind, *get_args(kind)) if get_origin(k) is Literal), None)
        choices = ", ".join(f"`{choice}`" for choice in get_args(literal))
        is_bare = field.is_required() or prefix + name in ("tests", "variants")
        default = None if is_bare else field.default
        meaning = f"{field.description} One of {choices}." if choices else str(field.description)
        yield row(prefix + name, default, meaning)


def component(role: str, kind: str, factory: Any) -> Iterator[str]:
    doc = inspect.getdoc(factory) or ""
    yield f"\n### {role}.kind: {kind}\n\n{doc.splitlines()[0]}"
    if known := options(factory):
        yield HEADER
    for name, parameter in known.items():
        said = re.search(rf"^    {name}: (.*(?:\n        .*)*)", doc, re.MULTILINE)
        yield row(f"{role}.{name}", parameter.default, said[1] if said else "")


def lines() -> Iterator[str]:
    yield "# Reference\n\n`make docs` generates this page.\n\n## Commands\n"
    yield "`metacl --version` prints the version, and `--install-completion` sets up your shell."
    for name, command in commands():
        given = [p.name.upper() for p in command.params if p.param_type_name == "argument"]
        yield f"\n### {' '.join([name, *given])}\n\n{command.help}"
        if command.params:
            yield HEADER
        for each in command.params:
            is_option = each.param_type_name == "option"
            flags = ", ".join(each.opts + each.secondary_opts) if is_option else each.name.upper()
            yield row(flags, None if each.default is False else each.default, each.help or "")
    yield f"\n## Config keys\n{HEADER}"
    yield from keys(Config)
    yield "\n## Components"
    for role, kinds in BUILT_IN.items():
        for kind, factory in kinds.items():
            yield from component(role, kind, factory)
    yield f"\n## Sweep keys\n{HEADER}"
    yield from keys(Sweep)


HEADER = "\n| name | default | meaning |\n| --- | --- | --- |"

if __name__ == "__main__":
    print("\n".join(lines()))
