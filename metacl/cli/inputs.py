"""The options that say how to read a command's file, and reading it as its model's was read."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from metacl.errors import InputError

if TYPE_CHECKING:
    from metacl.labels import TextRow
    from metacl.tables import ReadOptions, Table
    from metacl.tables.labelled import Blanks

Model = str | Path | None


@dataclass(frozen=True)
class TextsReader:
    """Reads rows that need no labels. Each field is an option of the command."""

    text_column: Annotated[
        list[str] | None,
        Option(
            help="The column of texts; repeat it to join several. By default the model's, or text."
        ),
    ] = None
    encoding: Annotated[str | None, Option(help="The file's encoding, if it is guessed wrong.")] = (
        None
    )
    sheet: Annotated[
        str | None, Option(help="A spreadsheet's sheet, by name or by number from 1.")
    ] = None

    def options(self, model: Model = None) -> "ReadOptions":
        """With the model's text columns. It is not loaded, so that a bad file is refused early."""
        from metacl.store import values_in
        from metacl.tables import ReadOptions

        columns = values_in(model).get("text_columns") if model else None
        return ReadOptions(**asdict(self), model_columns=columns or ())

    def table(self, file: Path, model: Model, streamed: bool = False) -> "Table":
        from metacl.tables import open_texts

        return open_texts(file, replace(self.options(model), streamed=streamed))

    def texts(self, file: Path, model: Model) -> list[str]:
        from metacl.tables import read_texts

        return read_texts(file, self.options(model))


@dataclass(frozen=True)
class LabelsReader(TextsReader):
    """Reads labelled rows too."""

    label_column: Annotated[str, Option(help="The column that holds the labels.")] = "label"

    def examples(
        self, file: Path, model: str | Path, none_label: str | None = None, is_test: bool = False
    ) -> "list[TextRow]":
        """The labelled rows, by the model's label rules.

        In a test file for a model that allows none, an empty label also means "no class fits", as
        it does in the output of `predict`, unless the file has an explicit label for that.
        """
        from metacl.labels import OneLabel
        from metacl.prediction.saving import label_space_in
        from metacl.tables import read_rows

        space = label_space_in(model) or OneLabel()
        if none_label in space.classes:
            raise InputError(
                f"{none_label!r} is one of the model's classes, so it cannot mean none"
            )
        if none_label is not None and not (space.accepts_none or is_test):
            raise InputError("this model has no answer for none; fit it with --allow-none")
        reading = space if none_label is None else replace(space, none_label=none_label)
        blanks: Blanks = "none" if is_test and space.allow_none else "leave out"
        rows = read_rows(file, self.options(model), reading, blanks)
        # The model's own label for none still counts beside the one that was given.
        return [row._replace(labels=space.labels_of(row.labels)) for row in rows]  # type: ignore[arg-type]

    def rows(self, file: Path, model: str | Path, none_label: str | None) -> "list[TextRow]":
        """A test file's rows or, if the file has no label column, its texts as unlabelled rows."""
        from metacl.labels import TextRow
        from metacl.tables.table import MissingColumns

        try:
            return self.examples(file, model, none_label, is_test=True)
        except MissingColumns:
            if self.label_column != "label" or not file.is_file():  # a pipe is read only once
                raise
            return list(map(TextRow, self.texts(file, model)))


def with_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with its `reader` spread out into one option a field."""
    own = dict(signature(command).parameters)
    if "reader" not in own:
        return command
    reader = own.pop("reader").annotation
    fields = signature(reader).parameters

    @wraps(command)
    def spread(**given: Any) -> None:
        command(reader(**{name: given.pop(name) for name in fields}), **given)

    shown = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (own | dict(fields)).values()]
    spread.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    return spread
