"""Checking the estimator's parameters, and keeping them with a model."""

import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, get_args

import numpy as np

from metacl.classifier.presets import PRESETS
from metacl.encoders.precision import Precision
from metacl.errors import InputError, unknown
from metacl.labels import LabelSpace
from metacl.labels.values import plain
from metacl.prediction import Examples

CLASS_SHARES = ("equal", "training", "unlabelled")
_STARTING_POINTS = {"start": "start", "from_run": "run", "encoder": "encoder"}
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def checked_settings(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The estimator's parameters as JSON values, but for those that a label space holds."""
    choices = {"preset": PRESETS, "precision": get_args(Precision), "class_shares": CLASS_SHARES}
    for name, known in choices.items():
        if parameters[name] not in known:
            raise unknown(name, parameters[name], known)
    for name, least in {"steps": 0, "max_length": 8, "max_chunks": 1}.items():
        value = parameters[name]
        if value is not None and not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
    for name, value in {
        "device": parameters["device"],
        "prompt": parameters["prompt"] or "",
    }.items():
        if not isinstance(value, str):
            raise InputError(f"{name} must be a string, not {value!r}")
    if not isinstance(parameters["start"], str | Path | None):
        raise InputError(f"start must be general, plain or a file, not {parameters['start']!r}")
    share = parameters["none_share"]
    if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
        raise InputError(f"the share of none must lie between 0 and 1, not {share!r}")
    if share is not None and parameters["multi_label"]:
        raise InputError("a share of none needs one label a row")
    if parameters["encoder"] and parameters["from_run"] is not None:
        raise InputError("give an encoder or a run to start from, not both")

    settings = {
        name: str(value) if isinstance(value, Path) else plain(value)
        for name, value in parameters.items()
        if name not in ("classes", "descriptions")
    }
    if not isinstance(settings["random_state"], int):
        settings["random_state"] = None
    return settings


def check_starting_points(
    parameters: Mapping[str, Any], fitted_with: Mapping[str, Any], purpose: str
) -> None:
    """Refuse to fit a model again if a file that its first fit began from is not here.

    A model holds only its trained weights, so on another machine these are often missing.
    """
    for name, what in _STARTING_POINTS.items():
        place = fitted_with.get(name)
        if place is None or str(parameters[name]) != place:
            continue
        if _is_path(name, place) and not Path(place).exists():
            raise InputError(
                f"{purpose} needs the {what} that this model began from, and {place} is not here; "
                "copy it to that path. `add`, `edit` and `evaluate MODEL FILE` work without it"
            )


def _is_path(name: str, place: str) -> bool:
    """False for a bundled start, and for what may be the name of an encoder on the hub."""
    if name == "encoder":
        return not _HUB_NAME.fullmatch(place)
    return name == "from_run" or place not in ("general", "plain")


def with_label_space(
    settings: Mapping[str, Any], space: LabelSpace, examples: Examples
) -> dict[str, Any]:
    """The settings with the parameters from which `fit` would make this label space again."""
    named = examples.classes
    without_examples = [label for label in space.classes if label not in named]
    return {
        **settings,
        **space.options,
        "classes": (space.ordered_outcomes if space.column_order else without_examples) or None,
        "descriptions": list(space.descriptions.items()),
    }
