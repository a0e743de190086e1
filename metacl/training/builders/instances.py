"""Building the encoder, the learner and the augmenter that a config names.

Our own classes are called explicitly. A user's class gets the values that its signature asks for.
"""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from metacl.augment import TECHNIQUES, Augmenter, SwitchOut
from metacl.encoders import FrozenEncoder, GloveCNN, JoinedEncoder, TransformerEncoder
from metacl.encoders.pretrained.adapter import merge_adapter, stock_fingerprint
from metacl.errors import InputError
from metacl.learners import LEARNERS
from metacl.learners.blend.start_file import read_start
from metacl.training.config.components import find, member_arguments, teacher_arguments
from metacl.training.config.keys import Config
from metacl.training.config.section import Component


def build_encoder(config: Config, relations: bool, data_dir: Path | None = None) -> nn.Module:
    """`relations` says whether the texts have marked entities."""
    section, arguments = config.encoder, config.encoder.model_extra or {}
    encoder: nn.Module
    if section.kind == "transformer":
        encoder = TransformerEncoder(**arguments, relations=relations)
    elif section.kind == "joined":
        members = member_arguments(section)
        encoder = JoinedEncoder([TransformerEncoder(**m, relations=relations) for m in members])
    elif section.kind == "glove-cnn":
        encoder = GloveCNN(**arguments, relations=relations, data_dir=data_dir)
    else:
        encoder = _build_own("encoder", section, relations=relations, data_dir=data_dir)
    if not section.frozen:
        return encoder
    if not isinstance(encoder, TransformerEncoder | JoinedEncoder):
        raise InputError("encoder.frozen is for transformers; glove-cnn has encoder.train_words")
    return FrozenEncoder(encoder)


def build_teacher(config: Config) -> JoinedEncoder | None:
    """The encoder that the config's learner learns from, if it has one."""
    if config.learner.kind != "taught":
        return None
    members = []
    for arguments, start in teacher_arguments(config.learner):
        member = TransformerEncoder(**arguments)
        if start is not None:
            _, adapter = read_start(start)
            if adapter is None or adapter.stock_sha256 != stock_fingerprint(member.network):
                raise InputError(f"the start {start} has no adapter for {member.name}")
            merge_adapter(member.network, adapter.weights)
        members.append(member)
    return JoinedEncoder(members)


def takes_an_encoder(config: Config) -> bool:
    """False for a user's learner that makes its own."""
    kind = config.learner.kind
    return kind in LEARNERS or "encoder" in inspect.signature(find("learner", kind)).parameters


def build_learner(
    config: Config, encoder: nn.Module | None, classes: list[Any], teacher: nn.Module | None = None
) -> nn.Module:
    """`classes` are the training labels. Only training needs the `teacher`."""
    kind, shots = config.learner.kind, config.episodes.shots
    arguments = dict(config.learner.model_extra or {})
    if kind == "hatt":
        arguments["shots"] = shots
    elif kind == "cross-entropy":
        arguments["classes"] = classes
    elif kind == "taught":
        arguments["teacher"] = teacher
    try:
        if kind in LEARNERS:
            return LEARNERS[kind](encoder, **arguments)
        own = _build_own("learner", config.learner, encoder=encoder, shots=shots, classes=classes)
    except AttributeError as error:
        if encoder is None or type(encoder).__name__ not in str(error):
            raise
        raise InputError(f"the {kind} learner needs more of its encoder: {error}") from error
    if not isinstance(own, nn.Module):
        raise InputError(f"the learner {kind} is not a torch.nn.Module")
    return own


def build_augmenter(config: Config, texts: list[str]) -> Augmenter:
    section, arguments = config.augment, config.augment.model_extra or {}
    if section.kind == "switchout":
        return SwitchOut(_vocabulary(texts))
    if section.kind in TECHNIQUES:
        return TECHNIQUES[section.kind](**arguments)
    own = find("augment", section.kind)
    if inspect.isclass(own):
        return _build_own("augment", section, vocabulary=_vocabulary(texts))
    _check_call("augment", own, "text", 0.5, 0, **arguments)
    return partial(own, **arguments)


def _vocabulary(texts: list[str]) -> list[str]:
    return sorted({word for text in texts for word in text.split()})


def _build_own(role: str, section: Component, **offered: Any) -> Any:
    """Call a user's class with the section's arguments, and the `offered` ones that it names."""
    factory = find(role, section.kind)
    wanted = inspect.signature(factory).parameters
    arguments = {name: value for name, value in offered.items() if name in wanted}
    arguments |= section.model_extra or {}
    _check_call(role, factory, **arguments)
    return factory(**arguments)


def _check_call(role: str, function: Any, /, *positional: Any, **named: Any) -> None:
    try:
        inspect.signature(function).bind(*positional, **named)
    except TypeError as error:
        raise InputError(f"the arguments of {role}.kind do not fit: {error}") from error
