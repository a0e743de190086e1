"""Reading a command's file as its model's training file was read."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from metacl.errors import InputError

if TYPE_CHECKING:
    from metacl.tables.labelled import LabelledRows

Result = TypeVar("Result")


def read_with_columns(
    read: Callable[[Any, list[str]], Result],
    file: Path,
    given: list[str] | None,
    model: str | Path,
    load: Callable[[], Any] | None = None,
) -> tuple[Result, list[str]]:
    """Call `read` on the file and its text columns. Returns the result and those columns.

    The columns default to the model's. They can be read from a model's folder without loading it,
    so a bad file is refused early. A zip file or a model on the hub must be loaded first, with
    `load` if that is given.
    """
    from metacl.data.files import read_for_model
    from metacl.prediction.folder import text_columns_in
    from metacl.tables import open_source

    source = open_source(file)
    columns = given or text_columns_in(Path(model))
    if not columns and not Path(model).is_dir():
        columns = (load or _loader(model))().text_columns
    return read_for_model(read, source, given, columns or ())


def examples_for(
    model: str | Path,
    file: Path,
    text_column: list[str] | None,
    label_column: str,
    encoding: str | None,
    sheet: str | None,
    load: Callable[[], Any] | None = None,
    none_label: str | None = None,
    is_test: bool = False,
) -> "LabelledRows":
    """Read a labelled file by the model's label rules. A row that fits no class gets None.

    In a test file for a model that allows none, an empty label also means "no class fits", as it
    does in the output of `predict`, unless the file has an explicit label for that.
    """
    from metacl.data.files import read_examples
    from metacl.prediction import LabelSpace
    from metacl.prediction.folder import label_space_in
    from metacl.tables.labelled import NONE_LABEL, LabelRules

    load = load or _loader(model)
    is_folder = Path(model).is_dir()
    space = (label_space_in(Path(model)) if is_folder else load().label_space) or LabelSpace(())
    may_be_none = space.allow_none or space.multi_label
    if none_label is not None and not (may_be_none or is_test):
        raise InputError("this model has no answer for none; fit it with --allow-none")
    marks = [none_label, *([space.none_label, NONE_LABEL] if may_be_none else [])]
    none_labels = tuple(
        str(mark) for mark in marks if mark is not None and mark not in space.classes
    )

    def read(source: Any, columns: list[str]) -> "LabelledRows":
        def by(*labels: str, keep_unlabelled: bool = False) -> "LabelledRows":
            rules = LabelRules(space.multi_label, labels, keep_unlabelled)
            return read_examples(source, columns, label_column, encoding, sheet, rules)

        if is_test and space.allow_none:
            rows = by(*none_labels, keep_unlabelled=True)
            if not rows.unlabelled:
                return rows
            if None not in rows.labels:
                return by("")
        return by(*none_labels)

    if is_test and none_label in space.classes:
        raise InputError(f"{none_label!r} is one of the model's classes, so it cannot mean none")
    return read_with_columns(read, file, text_column, model, load)[0]


def _loader(model: str | Path) -> Callable[[], Any]:
    from metacl.prediction import Predictor

    return cache(lambda: Predictor.load(model, "cpu"))
