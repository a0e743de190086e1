"""Reading a command's file as its model's training file was read."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metacl.errors import InputError

if TYPE_CHECKING:
    from metacl.labels import TextRow
    from metacl.tables import ReadOptions


def for_model(
    options: "ReadOptions", model: str | Path, load: Callable[[], Any] | None = None
) -> "ReadOptions":
    """The options, with the text columns that the model remembers.

    A model's folder gives them without being loaded, so a bad file is refused early. A zip file or
    a model on the hub must be loaded first, with `load` if that is given.
    """
    from metacl.store import values_in

    if options.text_column:
        return options
    if Path(model).is_dir():
        return replace(options, model_columns=values_in(Path(model)).get("text_columns") or ())
    return replace(options, model_columns=(load or _loader(model))().text_columns or ())


def examples_for(
    model: str | Path,
    file: Path,
    options: "ReadOptions",
    load: Callable[[], Any] | None = None,
    none_label: str | None = None,
    is_test: bool = False,
) -> "list[TextRow]":
    """Read a labelled file by the model's label rules.

    In a test file for a model that allows none, an empty label also means "no class fits", as it
    does in the output of `predict`, unless the file has an explicit label for that.
    """
    from metacl.labels import OneLabel
    from metacl.prediction.saving import label_space_in
    from metacl.tables import read_rows

    load = load or _loader(model)
    stored = label_space_in(Path(model)) if Path(model).is_dir() else load().label_space
    space = stored or OneLabel()
    if none_label in space.classes:
        raise InputError(f"{none_label!r} is one of the model's classes, so it cannot mean none")
    if none_label is not None and not (space.accepts_none or is_test):
        raise InputError("this model has no answer for none; fit it with --allow-none")
    reading = space if none_label is None else replace(space, none_label=none_label)
    rows = read_rows(
        file,
        for_model(options, model, load),
        reading,
        "none" if is_test and space.allow_none else "leave out",
    )
    # The model's own label for none still counts beside the one that was given.
    return [row._replace(labels=space.labels_of(row.labels)) for row in rows]  # type: ignore[arg-type]


def rows_for(
    model: str | Path,
    file: Path,
    options: "ReadOptions",
    load: Callable[[], Any] | None = None,
    none_label: str | None = None,
) -> "list[TextRow]":
    """A test file's rows or, if the file has no label column, its texts as unlabelled rows."""
    from metacl.labels import TextRow
    from metacl.tables import read_texts
    from metacl.tables.table import MissingColumns

    try:
        return examples_for(model, file, options, load, none_label, is_test=True)
    except MissingColumns:
        if options.label_column != "label" or not file.is_file():  # a pipe is read only once
            raise
        return list(map(TextRow, read_texts(file, for_model(options, model, load))))


def _loader(model: str | Path) -> Callable[[], Any]:
    from metacl.prediction import Predictor

    return cache(lambda: Predictor.load(model, "cpu"))
