"""A folder with one labelled file a task, and an optional index that says more about each."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.datasets.download import data_folder
from metacl.data.files import DESCRIPTIONS_FILE, corpus_in
from metacl.data.tasks import Labelled, Task, TaskCollection, described_by_names
from metacl.errors import InputError
from metacl.tables import ReadOptions, open_table
from metacl.tables.source import COMPRESSIONS

INDEX = "index.csv"
_NOT_TASKS = {"readme", "license", "licence"}
_FALSE = {"false", "no", "0"}


@dataclass(frozen=True)
class TaskEntry:
    """A task that is not read yet, so that tasks can be chosen before the slow work.

    Attributes:
        columns: its row of the index, by `column_key`.
    """

    name: str
    columns: Mapping[str, str]
    read_corpus: Callable[[], Corpus]

    @property
    def source(self) -> str:
        return self.columns.get("source") or self.name

    @property
    def weight(self) -> float:
        written = self.columns.get("weight") or "1"
        try:
            weight = float(written)
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise InputError(f"the weight of {self.name!r} must be 0 or more, not {written!r}")
        return weight

    def read(self) -> Task:
        corpus = self.read_corpus()
        if len(corpus.classes) < 2:
            raise InputError(f"the task {self.name!r} has fewer than 2 classes: {corpus.classes}")
        if self.columns.get("labels_are_words", "").lower() not in _FALSE:
            corpus = described_by_names(corpus)
        definition = self.columns.get("definition") or None
        return Task(self.name, corpus, self.source, self.weight, definition)


def column_key(name: str) -> str:
    """`Labels are words` -> `labels_are_words`"""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def find_task_folder(name: str | Path, data_dir: Path | None = None) -> Path:
    """Find a folder of tasks, relative to the working folder or else to the data folder."""
    if Path(name).is_dir():
        return Path(name)
    if (parent := data_folder(data_dir)) and (parent / name).is_dir():
        return parent / name
    raise InputError(f"there is no folder of tasks {str(name)!r}, here or in --data-dir")


def corpus_or_tasks_in(place: Path, options: ReadOptions) -> Labelled:
    """The tasks in a folder of files, or the corpus in a file or in a folder for each class."""
    if place.is_dir() and any(map(_is_task, place.iterdir())):
        return TaskCollection(entry.read() for entry in list_tasks(place, options))
    return corpus_in(place, options)


def list_tasks(folder: Path, options: ReadOptions) -> list[TaskEntry]:
    """The folder's tasks, sorted by name. A task that is not in the index is its own source."""
    files: dict[str, Path] = {}
    for file in sorted(filter(_is_task, folder.iterdir())):
        if (other := files.setdefault(_task_name(file), file)) != file:
            raise InputError(f"{folder}: {other.name} and {file.name} would be one task")
    index = _read_index(folder / INDEX, files) if (folder / INDEX).exists() else {}
    if not files:
        raise InputError(f"{folder} holds no tasks; it needs one labelled file for each")
    return [
        TaskEntry(name, index.get(name, {}), partial(corpus_in, file, options))
        for name, file in files.items()
    ]


def _is_task(file: Path) -> bool:
    is_hidden = file.name.startswith((".", "~$"))  # the second is Excel's lock file
    is_note = file.suffix == ".md" or file.stem.lower() in _NOT_TASKS
    return file.is_file() and not (is_hidden or is_note or file.name in (INDEX, DESCRIPTIONS_FILE))


def _task_name(file: Path) -> str:
    return Path(file.stem).stem if file.suffix.lower() in (*COMPRESSIONS, ".zip") else file.stem


def _read_index(path: Path, files: Mapping[str, Path]) -> dict[str, dict[str, str]]:
    table = open_table(path, [["name"]])
    names = {file.name: name for name, file in files.items()} | {name: name for name in files}
    header = list(map(column_key, table.columns))
    index: dict[str, dict[str, str]] = {}
    spellings: dict[str, str] = {}
    for line, cells in table:
        row = dict(zip(header, map(str.strip, cells), strict=True))
        if not any(row.values()):
            continue
        if row["name"] not in names:
            raise InputError(f"{path}, line {line}: the task {row['name']!r} has no file")
        if source := row.get("source"):
            # Two spellings of a source would let its texts be both trained and tested on.
            row["source"] = spellings.setdefault(source.casefold(), source)
        if index.setdefault(names[row["name"]], row) is not row:
            raise InputError(f"{path}, line {line}: the task {row['name']!r} is listed twice")
    return index
