"""Checking the estimator's parameters, and keeping them with a model."""

from pathlib import Path
from typing import Any, get_args

import numpy as np

from metacl.classifier.inputs import as_classes, as_descriptions
from metacl.classifier.presets import PRESETS
from metacl.data.corpus import plain
from metacl.encoders.precision import Precision
from metacl.errors import InputError, unknown

HEADS = ("blend", "prototypes")
CLASS_SHARES = ("equal", "training", "unlabelled")


def check_settings(settings: dict[str, Any]) -> None:
    choices = {
        "preset": PRESETS,
        "head": HEADS,
        "precision": get_args(Precision),
        "class_shares": CLASS_SHARES,
    }
    for name, known in choices.items():
        if settings[name] not in known:
            raise unknown(name, settings[name], known)
    for name, least in {"steps": 0, "max_length": 8, "max_chunks": 1}.items():
        value = settings[name]
        if value is not None and not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
    for name, value in {"device": settings["device"], "prompt": settings["prompt"] or ""}.items():
        if not isinstance(value, str):
            raise InputError(f"{name} must be a string, not {value!r}")
    if not isinstance(start := settings["start"], str | Path | None):
        raise InputError(f"start must be general, plain or a file, not {start!r}")
    if settings["encoder"] and settings["from_run"] is not None:
        raise InputError("give an encoder or a run to start from, not both")
    if settings["head"] == "prototypes":
        if start not in (None, "plain"):
            raise InputError("the prototypes head takes no start")
        if settings["multi_label"]:
            raise InputError("the prototypes head gives one label a text; leave --head out")
    if settings["multi_label"] and settings["class_shares"] != "equal":
        raise InputError("class shares other than equal need one label a row, not multi-label")


def as_json(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings as JSON values. Descriptions given in `classes` move to `descriptions`."""
    classes = as_classes(settings["classes"])
    described = {label: words for label, words in classes.items() if words}
    described |= as_descriptions(settings["descriptions"])
    given = settings | {"descriptions": list(described.items()), "classes": list(classes) or None}
    values = {name: str(v) if isinstance(v, Path) else plain(v) for name, v in given.items()}
    if not isinstance(values["random_state"], int):
        values["random_state"] = None
    return values
