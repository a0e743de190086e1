"""A folder for each class, with a file for each text."""

from collections.abc import Iterator
from pathlib import Path

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.layouts import rasa
from metacl.tables.source import format_suffix, open_source
from metacl.tables.table import Row, Table
from metacl.tables.textfile import open_text

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".xlsx", ".xls", ".ods"}


def open_folder(folder: Path, encoding: str | None) -> Table:
    """The columns are `file`, `text` and `label`. A file outside the classes has no label."""
    files = [file.relative_to(folder) for file in _files_under(folder)]
    if not files:
        raise InputError(f"{folder}: a folder with no files")
    if table := next((file for file in files if format_suffix(file) in _TABLE_SUFFIXES), None):
        raise InputError(
            f"{folder}: a folder is read as one text a file, and this holds the table "
            f"{str(table)!r}; pass that file itself"
        )
    if nested := next((file for file in files if len(file.parts) > 2), None):
        warn(f"{folder}: only top folders are classes, so {str(nested)!r} is {nested.parts[0]!r}")
    elif len({file.parent for file in files}) == len(files) > 1:
        warn(f"{folder}: each class has one file, which is read as one text and not line by line")

    def read_rows() -> Iterator[Row]:
        warned = False
        for number, file in enumerate(files, 1):
            text_file = open_text(open_source(folder / file), encoding)
            warned = warned or text_file.warn_if_unsure()
            text = next(text_file.pieces(by_line=False), "")
            limits.ROW.check(len(text) + 1, folder / file)  # it may have lost a byte-order mark
            if rasa.is_nlu_yaml(text) and format_suffix(file) in rasa.YAML_SUFFIXES:
                raise InputError(
                    f"{folder}: a folder is read as one text a file, and {str(file)!r} is Rasa's "
                    "NLU data; pass that file itself"
                )
            name = file.as_posix().encode(errors="replace").decode()  # it may hold any bytes
            label = name.partition("/")[0] if "/" in name else ""
            yield Row(number, [name, text.strip(), label])

    return Table(folder, ["file", "text", "label"], read_rows, "file")


def _files_under(top: Path) -> Iterator[Path]:
    waiting, seen = [top], set()
    while waiting:
        entry = waiting.pop()
        if entry.is_file():
            yield entry
        elif entry.is_dir():
            identity = entry.stat().st_dev, entry.stat().st_ino
            if identity not in seen:
                seen.add(identity)
                waiting += sorted(filter(_is_users, entry.iterdir()), reverse=True)
            elif not entry.parent.resolve().is_relative_to(entry.resolve()):
                # A link to a parent only loops. Any other would repeat texts, perhaps without end.
                raise InputError(f"{entry}: links lead to this folder twice")


def _is_users(entry: Path) -> bool:
    return not (entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FILES)
