"""A predictor's parts as a `SavedModel` of plain data, and back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from metacl.errors import InputError
from metacl.prediction.calibrators import CALIBRATORS
from metacl.prediction.chunks import Chunking
from metacl.prediction.embedders import EMBEDDERS, embedder_class
from metacl.prediction.examples import Examples
from metacl.prediction.heads import HEADS, NamedArrays
from metacl.prediction.labels import LabelSpace
from metacl.prediction.none import NoneHead
from metacl.reading import Embedder
from metacl.storage import reading
from metacl.store import SavedModel, SavedRows, load_model, values_in


@dataclass(frozen=True)
class _LogarithmHead(NamedArrays):
    """The head of an export of release 0.1, whose graph gives probabilities."""

    kind: ClassVar[str] = "logarithm"

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        return np.log(embeddings.clip(min=np.finfo(np.float32).tiny))


def saved_from(parts: Mapping[str, Any]) -> SavedModel:
    """`parts` are a predictor's attributes by name."""
    values = {
        "head": parts["head"].kind,
        "calibrator": parts["calibrator"].kind,
        "label_space": parts["label_space"].to_json(),
        "chunking": asdict(parts["chunking"]),
        "settings": dict(parts["settings"]),
        "text_columns": parts["text_columns"],
        "needs_spans": parts["needs_spans"],
        "english_only": parts["english_only"],
    }
    arrays = {name: part.arrays() for name, part in parts.items() if hasattr(part, "arrays")}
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
    heads = {**HEADS, _LogarithmHead.kind: _LogarithmHead}
    _refuse_unknown("head", values["head"], heads)
    _refuse_unknown("calibrator", values["calibrator"], CALIBRATORS)
    parts = {
        **values,
        "embedder": saved.embedder,
        "head": heads[values["head"]](**arrays["head"]),
        "calibrator": CALIBRATORS[values["calibrator"]](**arrays["calibrator"]),
        "label_space": LabelSpace.from_json(values["label_space"]),
        "chunking": Chunking(**values["chunking"]),
        "text_columns": tuple(values["text_columns"]),
    }
    if "none_head" in arrays:
        parts["none_head"] = NoneHead(**arrays["none_head"])
    if "class_means" in arrays:
        parts["class_means"] = arrays["class_means"]["means"]
    return parts | {name: Examples.from_json(*rows) for name, rows in saved.rows.items()}


def read_model(place: str | Path, device: str = "auto") -> SavedModel:
    """The model at a place as plain data, with its embedder opened on `device`."""

    def open_embedder(kind: str, folder: Path) -> Embedder:
        _refuse_unknown("embedder", kind, EMBEDDERS)
        return embedder_class(kind).load(folder, device)

    return load_model(place, open_embedder)


def label_space_in(folder: Path) -> LabelSpace | None:
    """A model's label space, read without loading it. None for no model or one of format 1."""
    stored = values_in(folder).get("label_space")
    with reading(folder):
        return LabelSpace.from_json(stored) if stored else None


def _refuse_unknown(role: str, kind: str, known: Any) -> None:
    if kind not in known:
        raise InputError(f"this model has an unknown {role}, {kind!r}; upgrade metacl")
