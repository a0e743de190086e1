"""Models of format 2, as format 3. A change to a stored name or value is undone here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from metacl.store.saved_model import SavedModel, SavedRows

Value = TypeVar("Value")

# Each is {the name in format 2: the name in format 3}.
_RENAMED_VALUES: dict[str, str] = {}
_RENAMED_GROUPS = {"none": "none_head", "classes": "class_means"}
_RENAMED_ARRAYS: dict[str, str] = {}
_RENAMED_ROWS: dict[str, str] = {}

_VALUES_ADDED_LATER = {"text_columns": ["text"], "chunking": {}, "english_only": False}
_VALUES = "head", "calibrator", "label_space", "needs_spans", "settings", *_VALUES_ADDED_LATER


def as_format_3(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """The manifest in today's layout, with its old names. The parts are laid out as today."""
    optional = {"none": "has_none_head", "classes": "has_class_means"}
    arrays = ["head", "calibrator", *(name for name, has in optional.items() if manifest.get(has))]
    values = {name: manifest[name] for name in _VALUES if name in manifest}
    return {**manifest, "arrays": arrays, "values": values}


def upgraded(model: SavedModel) -> SavedModel:
    arrays = {name: _renamed(group, _RENAMED_ARRAYS) for name, group in model.arrays.items()}
    rows = {name: _upgraded_rows(table) for name, table in model.rows.items()}
    return replace(
        model,
        values=upgraded_values(model.values),
        arrays=_renamed(arrays, _RENAMED_GROUPS),
        rows=_renamed(rows, _RENAMED_ROWS),
    )


def upgraded_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return _renamed({**_VALUES_ADDED_LATER, **values}, _RENAMED_VALUES)


def _upgraded_rows(rows: SavedRows) -> SavedRows:
    return rows._replace(columns={"weights": None, **rows.columns})


def _renamed(content: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    return {names.get(name, name): value for name, value in content.items()}
