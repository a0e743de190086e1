"""Training data as Python users pass it to `meta_train`."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from torch.utils.data import Dataset

from metacl.data import Corpus
from metacl.data.task_folder import TaskEntry
from metacl.data.tasks import Task, TaskCollection
from metacl.errors import InputError
from metacl.labels import OneLabel
from metacl.labels.values import as_rows, labelled_only

GivenData = Corpus | list[TaskEntry]
_FORMS = "a Corpus, a (texts, labels) pair, or a list or a dictionary of them"


def as_data(data: Any) -> GivenData:
    """One corpus, or a collection whose tasks are named by their keys or `task1`, `task2`..."""
    if isinstance(data, Dataset) or _is_pair(data):
        return as_corpus(data)
    if isinstance(data, TaskCollection):
        data = data.tasks
    if isinstance(data, list | tuple):
        data = {f"task{number}": each for number, each in enumerate(data, 1)}
    if not (isinstance(data, Mapping) and data):
        raise InputError(f"data must be {_FORMS}, not {data!r:.60}; for files, set data.path")
    entries = [_entry(str(name), each) for name, each in data.items()]
    if len({entry.name for entry in entries}) < len(entries):
        raise InputError("two of the tasks have the same name")
    return entries


def as_corpus(data: Any) -> Corpus:
    """Rows that lack a text or a label are left out, with a warning."""
    if isinstance(data, Dataset):
        return Corpus.from_dataset(data)
    if not _is_pair(data):
        raise InputError(f"a task must be a Corpus or a (texts, labels) pair, not {data!r:.60}")
    return labelled_corpus(*data)


def labelled_corpus(texts: Any, labels: Any) -> Corpus:
    space = OneLabel()
    rows = labelled_only(as_rows(space, texts, labels))
    corpus = Corpus([row.text for row in rows], [space.answer(row.labels) for row in rows])
    if odd := [label for label in corpus.classes if not isinstance(label, str | int | float)]:
        raise InputError(f"labels must be strings or numbers, not {odd[0]!r:.60}")
    return corpus


def _is_pair(data: Any) -> bool:
    """Whether `data` is (texts, labels).

    A list of two tasks does not start with a list of texts.
    """
    if not (isinstance(data, list | tuple) and len(data) == 2):
        return False
    if isinstance(data[0], Dataset | Task | str) or not isinstance(data[0], Iterable):
        return False
    first = next(iter(data[0]), "") if hasattr(data[0], "__len__") else ""
    return isinstance(first, str) or not isinstance(first, Iterable)


def _entry(name: str, task: Any) -> TaskEntry:
    if not isinstance(task, Task):
        return TaskEntry(name, {}, partial(as_corpus, task))
    row = {"source": task.source, "weight": str(task.weight), "definition": task.definition or ""}
    return TaskEntry(task.name, row, partial(as_corpus, task.corpus))
