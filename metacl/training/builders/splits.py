"""The training, validation and test data that a config's `data` section describes."""

from pathlib import Path

from metacl.data import Corpus, Splits, load_benchmark, read_corpus
from metacl.data.corpus import draw_classes
from metacl.data.datasets.triplet_sets import load_triplet_set
from metacl.data.task_folder import find_task_folder, list_tasks
from metacl.data.tasks import described_by_names
from metacl.errors import InputError
from metacl.tables import ReadOptions
from metacl.tables.class_lists import read_descriptions
from metacl.training.builders.task_splits import split_tasks
from metacl.training.config.data_keys import Data
from metacl.training.given_data import GivenData

_VALIDATION_ROWS_PER_CLASS = 10


def build_splits(
    data: Data, seed: int, data_dir: Path | None = None, given: GivenData | None = None
) -> Splits:
    """`given` is data from Python, which takes the place of the config's data set."""
    data.check()
    if data.given and given is None:
        raise InputError("this config's data came from Python; pass it again, as data=...")
    if given is None and data.tasks:
        folder = find_task_folder(data.tasks, data_dir)
        given = list_tasks(folder, ReadOptions(data.text_column, data.label_column, data.encoding))
    if isinstance(given, list):
        return split_tasks(given, data)

    parts = _described(_read_parts(data, data_dir, given), data)
    if data.validation_classes or data.test_classes:
        parts |= _held_out_classes(parts, data)
    if data.rows_per_class:
        parts["train"], spare = parts["train"].draw(data.rows_per_class, seed)
        if spare and "validation" not in parts:
            parts["validation"] = spare.draw(_VALIDATION_ROWS_PER_CLASS, seed)[0]
    return Splits(**parts, by_rows=data.by_rows)


def _read_parts(data: Data, data_dir: Path | None, given: Corpus | None) -> dict[str, Corpus]:
    def read(path: str) -> Corpus:
        return read_corpus(path, data.text_column, data.label_column, data.encoding)

    if given is not None:
        parts = {"train": given}
    elif data.path:
        parts = {"train": read(data.path)}
    elif name := data.triplet_set:
        parts = {part: load_triplet_set(name, part, data_dir) for part in ("train", "test")}
    else:
        parts = load_benchmark(str(data.name), data_dir).parts()
    own_files = {"validation": data.validation_path, "test": data.test_path}
    return parts | {part: read(path) for part, path in own_files.items() if path}


def _described(parts: dict[str, Corpus], data: Data) -> dict[str, Corpus]:
    if words := read_descriptions(data.descriptions_path, data.encoding):
        parts = {name: part.described(words) for name, part in parts.items()}
    if data.class_names:
        parts = {name: described_by_names(part) for name, part in parts.items()}
    return parts


def _held_out_classes(parts: dict[str, Corpus], data: Data) -> dict[str, Corpus]:
    held_out = draw_classes(parts["train"], data.validation_classes, data.test_classes).parts()
    if data.by_rows or held_out.keys() & parts.keys() != {"train"}:
        raise InputError(
            "data.validation_classes and data.test_classes are for data that is split by "
            "classes and has no such part yet"
        )
    return held_out
