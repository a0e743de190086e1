"""Describing a learner that was built in Python as a config, so that its run can be reopened."""

import inspect
import sys
from typing import Any

from torch import nn

from metacl.encoders import ENCODERS, FrozenEncoder
from metacl.encoders.joined import JoinedEncoder
from metacl.errors import InputError
from metacl.training.config.components import BUILT_IN, SUPPLIED, options
from metacl.training.config.keys import Config, Encoder, Learner

_PLAIN = str | int | float | bool | None


def kind_of(role: str, factory: Any) -> str:
    """A built-in class's name in a config, or any other's import path."""
    names = {known: kind for kind, known in BUILT_IN[role].items()}
    return names.get(factory) or f"{factory.__module__}:{factory.__qualname__}"


def importable_kind(factory: Any) -> str:
    if not (inspect.isclass(factory) or inspect.isfunction(factory)):
        raise InputError(f"learner must be a torch.nn.Module or its class, not {factory!r:.60}")
    if "<" in factory.__qualname__:
        raise InputError(f"{factory.__qualname__} cannot be imported; pass an object of it")
    return kind_of("learner", factory)


def storable_encoder(learner: nn.Module) -> Any:
    """The learner's encoder, if it is one that a run's folder can hold."""
    encoder = getattr(learner, "encoder", None)
    inner = encoder.encoder if isinstance(encoder, FrozenEncoder) else encoder
    has_own_code = type(inner) not in ENCODERS.values() or getattr(inner, "tokenizer", None)
    return None if has_own_code else encoder


def describe_learner(config: Config, learner: nn.Module) -> tuple[Config, bool]:
    """The config with this learner's and its encoder's sections, and whether they rebuild it."""
    arguments = {
        name: value
        for name, value in getattr(learner, "_arguments", {}).items()
        if name not in SUPPLIED and isinstance(value, _PLAIN)
    }
    sections = {
        "learner": Learner(kind=kind_of("learner", type(learner)), **arguments),
        "encoder": _encoder_section(learner),
    }
    return config.model_copy(update=sections), _rebuilds(config, learner, arguments)


def _encoder_section(learner: nn.Module) -> Encoder:
    encoder = storable_encoder(learner)
    if encoder is None:
        return Encoder(kind=kind_of("learner", type(getattr(learner, "encoder", None))))
    frozen = isinstance(encoder, FrozenEncoder)
    inner = encoder.encoder if frozen else encoder
    settings = inner.settings | {"model": getattr(inner, "name", None)}
    if isinstance(inner, JoinedEncoder):
        settings["members"] = [each.settings | {"model": each.name} for each in inner.members]
    known = {name: settings[name] for name in options(type(inner)) if name in settings}
    return Encoder(kind=kind_of("encoder", type(inner)), frozen=frozen, **known)


def _rebuilds(config: Config, learner: nn.Module, arguments: dict[str, Any]) -> bool:
    """Whether its class, called as a config would call it, gives the same learner again."""
    kind, given = type(learner), getattr(learner, "_arguments", {})
    is_importable = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
    supplied = {"encoder": storable_encoder(learner), "shots": config.episodes.shots}
    supplied = {name: value for name, value in supplied.items() if name in given}
    if not (is_importable and "encoder" in supplied and given == supplied | arguments):
        return False
    return _outline(kind(**given)) == _outline(learner)


def _outline(learner: nn.Module) -> list[Any]:
    """A learner's layers, settings and weight shapes, to detect changes after construction."""
    settings = [
        (type(part), name, value)
        for part in learner.modules()
        for name, value in vars(part).items()
        if name != "training" and (isinstance(value, _PLAIN) or inspect.isfunction(value))
    ]
    return [*settings, *((name, value.shape) for name, value in learner.state_dict().items())]
