"""Models of format 2, as format 3. A change to a stored name or value is undone here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from metacl.store.saved_model import SavedModel, SavedRows

Value = TypeVar("Value")

# Each is {the name in format 2: the name in format 3}.
_RENAMED_GROUPS = {"none": "none_head", "classes": "class_means", "calibrator": "calibration"}
_RENAMED_ARRAYS = {"inflation": "tuning_shift", "stack": "stacking_weights"}
_RENAMED_ROWS = {"evidence": "label_texts"}

_VALUES_ADDED_LATER = {"text_columns": ["text"], "chunking": {}, "english_only": False}
_VALUES = "head", "label_space", "needs_spans", "settings", *_VALUES_ADDED_LATER


def as_format_3(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """The manifest in today's layout, with its old names. The parts are laid out as today."""
    optional = {"none": "has_none_head", "classes": "has_class_means"}
    arrays = ["head", "calibrator", *(name for name, has in optional.items() if manifest.get(has))]
    values = {name: manifest[name] for name in _VALUES if name in manifest}
    return {**manifest, "arrays": arrays, "values": values}


def upgraded(model: SavedModel) -> SavedModel:
    arrays = {name: _renamed(group, _RENAMED_ARRAYS) for name, group in model.arrays.items()}
    rows = {name: _upgraded_rows(name, table) for name, table in model.rows.items()}
    return replace(
        model,
        values=upgraded_values(model.values),
        arrays=_renamed(arrays, _RENAMED_GROUPS),
        rows=_renamed(rows, _RENAMED_ROWS),
    )


def upgraded_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """The label space now has a kind, and holds the order of an indicator matrix's columns."""
    space, settings = dict(values["label_space"]), dict(values["settings"])
    has_several = space.pop("multi_label")
    space["kind"] = "several-labels" if has_several else "one-label"
    matrix_columns = settings.pop("matrix_columns", None)
    if matrix_columns is not None:
        settings["answers_as_matrix"] = True
    order = matrix_columns or settings.get("classes") or []
    space["column_order"] = order if has_several and set(order) == set(space["classes"]) else []
    return {**_VALUES_ADDED_LATER, **values, "label_space": space, "settings": settings}


def upgraded_graphs(description: Mapping[str, Any]) -> dict[str, Any]:
    """An export's graphs.json. A save copies that file as it is, so any format may hold it."""
    return _renamed(description, {"close_call": "rounding_margin"})


def _upgraded_rows(name: str, rows: SavedRows) -> SavedRows:
    """Labels are now always a list. Null meant "none of these", or in one table "not labelled"."""
    columns: dict[str, Any] = {"weights": None, **rows.columns}
    if name != "unlabelled":
        columns["labels"] = list(map(_as_list, columns["labels"]))
    columns["held_out"] = [each and [_as_list(each[0]), *each[1:]] for each in columns["held_out"]]
    return rows._replace(columns=columns)


def _as_list(label: Any) -> list[Any]:
    if isinstance(label, list):
        return label
    return [] if label is None else [label]


def _renamed(content: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    return {names.get(name, name): value for name, value in content.items()}
