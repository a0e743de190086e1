"""Reading a command's file by the text columns that its model was fitted on."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from metacl.data.tables.labelled import LabelledRows

Result = TypeVar("Result")


def read_with_columns(
    read: Callable[[Any, list[str]], Result],
    file: Path,
    given: list[str] | None,
    model: str | Path,
    load: Callable[[], Any] | None = None,
) -> tuple[Result, list[str]]:
    """What `read` makes of the file and its text columns, and those columns.

    A model's folder tells its columns at once, so a bad file is refused before the model is
    opened. A zip file or a model on the hub must be opened first, with `load` if that is given.
    """
    from metacl.data.files import read_for_model
    from metacl.data.tables import open_source
    from metacl.prediction import Predictor
    from metacl.prediction.folder import text_columns_in

    source = open_source(file)
    columns = given or text_columns_in(Path(model))
    if not columns and not Path(model).is_dir():
        columns = (load() if load else Predictor.load(model, "cpu")).text_columns
    return read_for_model(read, source, given, columns or ())


def examples_for(
    model: str | Path,
    file: Path,
    text_column: list[str] | None,
    label_column: str,
    encoding: str | None,
    sheet: str | None,
    load: Callable[[], Any] | None = None,
) -> "LabelledRows":
    """A labelled file, read as `read_with_columns` does."""
    from metacl.data.files import read_examples

    def read(source: Any, columns: list[str]) -> "LabelledRows":
        return read_examples(source, columns, label_column, encoding, sheet)

    return read_with_columns(read, file, text_column, model, load)[0]
