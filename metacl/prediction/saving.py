"""A predictor's parts as a `SavedModel` of plain data, and back."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.labels import LABEL_SPACES, LabelSpace
from metacl.prediction.calibration import Calibration
from metacl.prediction.embedders import open_embedder
from metacl.prediction.examples import Examples
from metacl.prediction.heads import HEADS, NoneHead
from metacl.prediction.named_arrays import arrays_of
from metacl.prediction.promises import Promise, TrafficSample
from metacl.reading.chunks import Chunking
from metacl.reading.finder import RequestFinder
from metacl.storage import reading
from metacl.store import SavedModel, SavedRows, load_model, values_in

_PART_CLASSES: dict[str, Any] = {
    "calibration": Calibration,
    "none_head": NoneHead,
    "traffic": TrafficSample,
}
ARRAY_PARTS = "head", *_PART_CLASSES
"""A predictor's attributes that are dataclasses of arrays."""


def saved_from(parts: Mapping[str, Any]) -> SavedModel:
    """`parts` are a predictor's attributes by name."""
    chunking = parts["chunking"]
    values = {
        "head": parts["head"].kind,
        "label_space": parts["label_space"].to_json(),
        "chunking": {"most": chunking.most, "passage_tokens": chunking.passage_tokens},
        "settings": dict(parts["settings"]),
        "text_columns": parts["text_columns"],
        "needs_spans": parts["needs_spans"],
        "english_only": parts["english_only"],
        "threshold": parts["threshold"],
        "promise": parts["promise"] and parts["promise"]._asdict(),
    }
    arrays = {name: arrays_of(parts[name]) for name in ARRAY_PARTS if parts[name] is not None}
    if chunking.finder:
        arrays["finder"] = arrays_of(chunking.finder)
    if parts["class_means"] is not None:
        arrays["class_means"] = {"means": parts["class_means"]}
    rows = {
        name: SavedRows(part.to_json(), part.embeddings)
        for name, part in parts.items()
        if isinstance(part, Examples)
    }
    return SavedModel(values, arrays, rows, parts["embedder"])


def parts_of(saved: SavedModel) -> dict[str, Any]:
    """The reverse of `saved_from`."""
    values, arrays = saved.values, saved.arrays
    if values["head"] not in HEADS:
        raise InputError(
            f"this model has an unknown head, {values['head']!r}; import the module that "
            "registers it, or upgrade metacl"
        )
    finder = RequestFinder(**arrays["finder"]) if "finder" in arrays else None
    parts = {
        **values,
        "embedder": saved.embedder,
        "head": HEADS[values["head"]](**arrays["head"]),
        **{name: kind(**arrays[name]) for name, kind in _PART_CLASSES.items() if name in arrays},
        "label_space": _label_space(values["label_space"]),
        "chunking": Chunking(**values["chunking"], finder=finder),
        "text_columns": tuple(values["text_columns"]),
    }
    if values.get("promise"):
        parts["promise"] = Promise(**values["promise"])
    if "class_means" in arrays:
        parts["class_means"] = arrays["class_means"]["means"]
    return parts | {name: Examples.from_json(*rows) for name, rows in saved.rows.items()}


def read_model(place: str | Path, device: str = "auto") -> SavedModel:
    """The model at a place as plain data, with its embedder opened on `device`."""
    return load_model(place, partial(open_embedder, device=device))


def label_space_in(place: str | Path) -> LabelSpace | None:
    """A model's label space, read without loading it. None for no model or one of format 1."""
    stored = values_in(place).get("label_space")
    with reading(Path(place)):
        return _label_space(stored) if stored else None


def _label_space(stored: Mapping[str, Any]) -> LabelSpace:
    return LABEL_SPACES[stored["kind"]].from_json(stored)
