"""A folder for each class, with a file for each text."""

from collections.abc import Iterator
from pathlib import Path

from metacl.errors import InputError, warn
from metacl.tables import limits
from metacl.tables.compression import format_suffix
from metacl.tables.source import open_source
from metacl.tables.table import Row, Table
from metacl.tables.textfile import TextFile, guess_encoding, is_legacy

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods"}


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
        guessed = []
        for number, file in enumerate(files, 1):
            source = open_source(folder / file)
            text_file = TextFile(source, encoding or guess_encoding(source))
            if not encoding and is_legacy(text_file.encoding):
                guessed.append(file)
            label = file.parts[0] if len(file.parts) > 1 else ""
            yield Row(number, [_shown(file.as_posix()), _whole_text(text_file), _shown(label)])
        if guessed:
            warn(
                f"{folder}: {len(guessed):,} file(s), such as {str(guessed[0])!r}, are not UTF-8, "
                "and their encodings were guessed; if that is wrong, pass --encoding"
            )

    return Table(folder, ["file", "text", "label"], read_rows, "file")


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:  # a symlink to a parent folder would recurse for ever
        return
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FILES:
            continue
        if entry.is_dir():
            yield from _files_under(entry, (*above, folder.resolve()))
        elif entry.is_file():
            yield entry


def _shown(name: str) -> str:
    """A file name as valid text, with any undecodable bytes replaced."""
    return name.encode(errors="replace").decode()


def _whole_text(file: TextFile) -> str:
    pieces, size = [], 0
    for piece in file.pieces():
        pieces.append(piece)
        size += len(piece)
        if size >= limits.MAX_ROW_CHARACTERS:
            raise InputError(
                f"{file.path}: the text reaches the limit of "
                f"{limits.MAX_ROW_CHARACTERS:,} characters"
            )
    return "".join(pieces).strip()
