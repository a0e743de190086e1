"""Turning a config's `kind` and arguments into an object."""

import inspect
import pkgutil
import re
import sys
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from metacl.augment import TECHNIQUES
from metacl.encoders import ENCODERS
from metacl.errors import InputError, unknown
from metacl.learners import LEARNERS
from metacl.training.config.loading import describe_fault
from metacl.training.config.schema import Component

BUILT_IN: dict[str, Mapping[str, Any]] = {
    "encoder": ENCODERS,
    "learner": LEARNERS,
    "augment": TECHNIQUES,
}
# Arguments that metacl fills in, each for its own role, when a constructor asks for them by name.
SUPPLIED = ("encoder", "shots", "classes", "relations", "data_dir", "vocabulary")


def find(role: str, kind: str) -> Any:
    """A built-in class, or whatever `module:name` names; the working folder is searched too."""
    if kind in BUILT_IN[role]:
        return BUILT_IN[role][kind]
    if not re.search("[:.]", kind):
        raise unknown(f"{role}.kind", kind, BUILT_IN[role])
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        named = pkgutil.resolve_name(kind)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the {role} {kind!r}: {error}") from error
    if not callable(named):
        raise InputError(f"the {role} {kind!r} is not a class or a function; write module:Class")
    return named


def options(factory: Any) -> dict[str, inspect.Parameter]:
    """The arguments that a config may set.

    In metacl's own encoders and learners, keyword-only arguments can be set only from Python.
    """
    is_ours = factory.__module__.startswith(("metacl.encoders", "metacl.learners"))
    return {
        name: parameter
        for name, parameter in inspect.signature(factory).parameters.items()
        if name not in SUPPLIED
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and not (is_ours and parameter.kind is parameter.KEYWORD_ONLY)
    }


def resolve(role: str, section: Component) -> Component:
    """The section with its arguments checked, and a built-in class's defaults written out."""
    factory, given = find(role, section.kind), dict(section.model_extra or {})
    if not inspect.isclass(factory):
        return section
    known = options(factory)
    if section.kind in BUILT_IN[role]:
        given = {name: parameter.default for name, parameter in known.items()} | given
    takes_any = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(factory).parameters.values())
    for name in given:
        if name not in known and not takes_any:
            near = [f"{role}.{key}" for key in [*known, *type(section).model_fields]]
            raise unknown("key", f"{role}.{name}", near)
    for name, parameter in known.items():
        if name not in given and parameter.default is parameter.empty:
            raise InputError(f"{role}.{name} is required by {section.kind}")
        if section.kind in BUILT_IN[role]:
            hint = typing.get_type_hints(factory.__init__, include_extras=True)[name]
            given[name] = _checked(f"{role}.{name}", given[name], hint)
    return section.model_copy(update=given)


def construct(role: str, section: Component, **supplied: Any) -> Any:
    """Call the class with the section's arguments, and with the `supplied` ones that it asks for.

    Each supplied value is a function, so that only what is asked for is computed.
    """
    factory = find(role, section.kind)
    wanted = inspect.signature(factory).parameters
    asked = {name: make() for name, make in supplied.items() if name in wanted}
    arguments = asked | (section.model_extra or {})
    check_call(role, factory, **arguments)
    try:
        return factory(**arguments)
    except AttributeError as error:
        encoder = asked.get("encoder")
        if encoder is None or type(encoder).__name__ not in str(error):
            raise
        raise InputError(f"the {section.kind} {role} needs more of its encoder: {error}") from error


def check_call(role: str, function: Any, /, *positional: Any, **named: Any) -> None:
    try:
        inspect.signature(function).bind(*positional, **named)
    except TypeError as error:
        raise InputError(f"the arguments of {role}.kind do not fit: {error}") from error


def _checked(key: str, value: Any, hint: Any) -> Any:
    try:
        return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        raise InputError(describe_fault(key, error.errors()[0])) from error
