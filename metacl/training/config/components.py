"""The classes that a config's `kind` can name, and the checking of their arguments."""

import inspect
import pkgutil
import re
import sys
import typing
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from metacl.augment import TECHNIQUES
from metacl.encoders import ENCODERS, TransformerEncoder
from metacl.errors import InputError, unknown
from metacl.learners import LEARNERS
from metacl.training.config.keys import Config, Encoder
from metacl.training.config.loading import describe_fault
from metacl.training.config.section import Component

BUILT_IN: dict[str, Mapping[str, Any]] = {
    "encoder": ENCODERS,
    "learner": LEARNERS,
    "augment": TECHNIQUES,
}
# Arguments that come from the data or from other sections, and so are no keys of their own.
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


def options(built_in: type) -> dict[str, inspect.Parameter]:
    """The arguments that a config may set. Keyword-only ones can be set only from Python."""
    return {
        name: parameter
        for name, parameter in inspect.signature(built_in).parameters.items()
        if name not in SUPPLIED and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    }


def resolve_config(config: Config) -> Config:
    """With the components' arguments checked, and the built-in ones' defaults written out."""
    config.data.check()
    sections = {role: _resolve(role, getattr(config, role)) for role in BUILT_IN}
    return config.model_copy(update=sections)


def member_arguments(joined: Encoder) -> list[dict[str, Any]]:
    """Each member's checked arguments. The section's other keys are every member's defaults."""
    shared = dict(joined.model_extra or {})
    members = shared.pop("members", None)
    if not (members and isinstance(members, list) and all(type(m) is dict for m in members)):
        raise InputError("a joined encoder needs members, such as [{model: A}, {model: B}]")
    return [_checked("encoder", joined, TransformerEncoder, shared | each) for each in members]


def teacher_arguments(learner: Component) -> list[tuple[dict[str, Any], str | None]]:
    """For each of a teacher's transformers, its checked arguments and its `adapter`."""
    members = (learner.model_extra or {}).get("teacher")
    if not (members and isinstance(members, list) and all(type(m) is dict for m in members)):
        raise InputError("learner.teacher must list transformers, such as [{model: A}, {model: B}]")
    found = []
    for member in map(dict, members):
        adapter = member.pop("adapter", None)
        arguments = _checked("learner.teacher", learner, TransformerEncoder, member)
        found.append((arguments, None if adapter is None else str(adapter)))
    return found


def _resolve(role: str, section: Component) -> Component:
    factory, given = find(role, section.kind), section.model_extra or {}
    if section.kind not in BUILT_IN[role]:
        _check_own_class(role, section, factory)
        return section
    if isinstance(section, Encoder) and section.kind == "joined":
        member_arguments(section)
        return section
    if section.kind == "taught":
        teacher_arguments(section)
    defaults = {name: parameter.default for name, parameter in options(factory).items()}
    return section.model_copy(update=_checked(role, section, factory, defaults | given))


def _checked(role: str, section: Component, built_in: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments, converted to the types that the class's constructor declares."""
    known, checked = options(built_in), {}
    for name, value in given.items():
        if name not in known:
            raise _unknown_key(role, section, name, known)
        try:
            checked[name] = _adapter(built_in, name).validate_python(value)
        except ValidationError as error:
            raise InputError(describe_fault(f"{role}.{name}", error.errors()[0])) from error
    return checked


@cache
def _adapter(built_in: Any, argument: str) -> TypeAdapter[Any]:
    hints = typing.get_type_hints(built_in.__init__, include_extras=True)
    return TypeAdapter(hints[argument], config=ConfigDict(allow_inf_nan=False))


def _check_own_class(role: str, section: Component, factory: Any) -> None:
    parameters = inspect.signature(factory).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        known = [name for name in parameters if name not in SUPPLIED]
        for name in section.model_extra or {}:
            if name not in known:
                raise _unknown_key(role, section, name, known)


def _unknown_key(role: str, section: Component, name: str, known: Any) -> InputError:
    near = [f"{role}.{key}" for key in [*known, *type(section).model_fields]]
    return unknown("key", f"{role}.{name}", near)
