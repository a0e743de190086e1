"""Labelled texts, and their division into training, validation and test parts."""

import hashlib
import json
import math
import pickle
import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from metacl.errors import InputError
from metacl.text import SpannedText, spans_of

MAX_CLASSES = 100_000


class Corpus(Dataset[tuple[str, Any]]):
    """Texts with one label each. As a PyTorch data set it yields (text, label).

    Attributes:
        texts: the texts or, for an encoder that takes them, any other inputs.
        classes: the distinct labels as given, in order of first appearance.
        class_ids: [rows] each row's position in `classes`.
        descriptions: words that say what a label means, for the labels that have some.
    """

    def __init__(
        self,
        texts: Iterable[str],
        labels: Iterable[Any],
        descriptions: Mapping[Any, str] | None = None,
    ) -> None:
        self.texts = list(texts)
        positions: dict[Hashable, int] = {}
        ids = [positions.setdefault(plain(label), len(positions)) for label in labels]
        if len(ids) != len(self.texts):
            raise InputError(f"there are {len(self.texts)} texts but {len(ids)} labels")
        if len(positions) > MAX_CLASSES:
            raise InputError(f"{len(positions):,} classes are past the limit of {MAX_CLASSES:,}")
        self.class_ids = np.array(ids, dtype=np.int64)
        self.classes: list[Any] = list(positions)
        self.descriptions = {
            label: words for label, words in (descriptions or {}).items() if label in positions
        }

    @classmethod
    def of_classes(cls, classes: Iterable[Any], descriptions: Mapping[Any, str]) -> "Corpus":
        """Classes that have no rows."""
        corpus = cls([], [])
        corpus.classes, corpus.descriptions = list(classes), dict(descriptions)
        return corpus

    @classmethod
    def from_dataset(cls, dataset: Any) -> "Corpus":
        """From any data set of (input, label) pairs, or of rows with the keys `text` and `label`.

        It is read once, and kept in memory. The inputs need not be texts.
        """
        if isinstance(dataset, Corpus):
            return dataset
        # A map-style data set need not raise IndexError at its end, so it is read by its length.
        rows = (
            dataset if isinstance(dataset, Iterable) else (dataset[i] for i in range(len(dataset)))
        )
        pairs = [_input_and_label(row) for row in rows]
        return cls([given for given, _ in pairs], [label for _, label in pairs])

    @classmethod
    def from_torchtext(cls, dataset: Iterable[Any]) -> "Corpus":
        """From (label, text) pairs, or examples with `.label` and `.text`; a text may be tokens."""
        pairs = [(row.label, row.text) if hasattr(row, "label") else row for row in dataset]
        texts = [text if isinstance(text, str) else " ".join(text) for _, text in pairs]
        return cls(texts, [label for label, _ in pairs])

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, row: int) -> tuple[str, Any]:
        return self.texts[row], self.classes[self.class_ids[row]]

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return zip(self.texts, self.labels, strict=True)

    @property
    def labels(self) -> list[Any]:
        return [self.classes[class_id] for class_id in self.class_ids]

    @property
    def has_spans(self) -> bool:
        return any(map(spans_of, self.texts))

    @cached_property
    def sizes(self) -> np.ndarray:
        """[classes] the number of rows in each class."""
        return np.bincount(self.class_ids, minlength=len(self.classes))

    @cached_property
    def content_order(self) -> "ContentOrder":
        """An order of the rows and the classes that does not depend on the order given."""
        keys = [content_key(text) for text in self.texts]
        members: list[list[int]] = [[] for _ in self.classes]
        for row in sorted(range(len(keys)), key=keys.__getitem__):
            members[self.class_ids[row]].append(row)

        def class_key(class_id: int) -> tuple[list[str], str]:
            # The label only breaks ties, so that renaming the classes changes nothing.
            return [keys[row] for row in members[class_id]], str(self.classes[class_id])

        classes = np.array(sorted(range(len(members)), key=class_key), dtype=np.int64)
        rows = np.array([row for class_id in classes for row in members[class_id]], dtype=np.int64)
        first_rows = np.cumsum(self.sizes[classes]) - self.sizes[classes]
        return ContentOrder(classes, rows, first_rows[classes.argsort()])

    def take(self, rows: Iterable[int]) -> "Corpus":
        pairs = [self[row] for row in rows]
        return Corpus([text for text, _ in pairs], [label for _, label in pairs], self.descriptions)

    def only(self, classes: Iterable[Any]) -> "Corpus":
        wanted = set(classes)
        kept = np.array([label in wanted for label in self.classes], dtype=bool)
        return self.take(np.flatnonzero(kept[self.class_ids]).tolist())

    def larger_than(self, rows: int) -> "Corpus":
        """The classes that have more than this many rows."""
        return self.take(np.flatnonzero(self.sizes[self.class_ids] > rows).tolist())

    def described(self, descriptions: Mapping[Any, str]) -> "Corpus":
        """A copy with these descriptions added. They override any that it has."""
        return Corpus(self.texts, self.labels, {**self.descriptions, **descriptions})

    def undescribed(self) -> "Corpus":
        return Corpus(self.texts, self.labels)

    def draw(self, per_class: int, seed: int) -> tuple["Corpus", "Corpus"]:
        """Up to `per_class` random rows of each class, and the rows left over."""
        shuffled = np.random.default_rng(seed).permutation(len(self))
        by_class = shuffled[np.argsort(self.class_ids[shuffled], kind="stable")]
        nth = np.arange(len(self)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        return self.take(by_class[nth < per_class]), self.take(by_class[nth >= per_class])

    def to_json(self) -> dict[str, Any]:
        return {
            "texts": self.texts,
            "labels": self.labels,
            "spans": [spans_of(text) for text in self.texts] if self.has_spans else None,
            "descriptions": list(self.descriptions.items()),
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Corpus":
        texts = content["texts"]
        if content["spans"]:
            marked = zip(texts, content["spans"], strict=True)
            texts = [SpannedText(text, spans) if spans else text for text, spans in marked]
        return cls(texts, content["labels"], dict(content["descriptions"]))

    def fingerprint(self) -> str:
        content = self.to_json()
        content["texts"] = [t if isinstance(t, str) else content_key(t) for t in self.texts]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


class ContentOrder(NamedTuple):
    """A corpus sorted by content.

    Attributes:
        classes: [classes] the class ids, sorted by their texts.
        rows: [rows] class by class in that order, and by text within a class.
        starts: [classes] for each class id, where its rows begin in `rows`.
    """

    classes: np.ndarray
    rows: np.ndarray
    starts: np.ndarray

    def rows_of(self, class_ids: np.ndarray, nth: np.ndarray) -> np.ndarray:
        """The row of the `nth` example of each of `class_ids`. The two arrays broadcast."""
        return self.rows[self.starts[class_ids] + nth]


def content_key(value: Any) -> str:
    """A string that is the same for equal inputs: texts, arrays, images, or nests of those."""
    if isinstance(value, str):
        return f"{value}\0{spans_of(value)}" if spans_of(value) else str(value)
    if isinstance(value, Mapping):
        return repr(sorted((str(name), content_key(part)) for name, part in value.items()))
    if isinstance(value, list | tuple):
        return repr([content_key(part) for part in value])
    if isinstance(value, Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    array = np.asarray(value)
    content = pickle.dumps(value) if array.dtype.hasobject else array.tobytes()
    return f"{array.shape} {hashlib.sha256(content).hexdigest()}"


def _input_and_label(row: Any) -> tuple[Any, Any]:
    if isinstance(row, Mapping) and {"text", "label"} <= row.keys():
        return row["text"], row["label"]
    if isinstance(row, list | tuple) and len(row) == 2:
        return row[0], row[1]
    raise InputError(
        "each item of a data set must be an (input, label) pair, or have the keys `text` and "
        f"`label`; this one is {reprlib.repr(row)}"
    )


def plain(label: Any) -> Hashable:
    """A NumPy scalar or scalar tensor as a Python value, so that equal labels hash alike."""
    if not hasattr(label, "item"):
        return label
    if math.prod(getattr(label, "shape", ())) != 1:
        raise InputError(f"a label must be one value, not an array of shape {list(label.shape)}")
    return label.item()


# A corpus, or a collection of tasks.
Part = TypeVar("Part", bound=Any)


@dataclass(frozen=True)
class Splits(Generic[Part]):
    """The parts of a data set. No class is in two of them, unless they are split by rows."""

    train: Part
    validation: Part | None = None
    test: Part | None = None
    by_rows: bool = False

    def __post_init__(self) -> None:
        for (name, part), (other_name, other) in combinations(self.parts().items(), 2):
            shared = set(part.classes) & set(other.classes)
            if shared and not self.by_rows:
                label = min(shared, key=str)
                raise InputError(f"the class {label!r} is in the {name} and the {other_name} data")
            unseen = set(other.classes) - shared
            if unseen and self.by_rows and part is self.train:
                label = min(unseen, key=str)
                raise InputError(f"the {other_name} class {label!r} has no training rows")

    def parts(self) -> dict[str, Part]:
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: part for name, part in named.items() if part}


def split_classes(corpus: Corpus, validation: Sequence[Any], test: Sequence[Any]) -> Splits[Corpus]:
    """Hold the named classes out, and train on the rest."""
    train = set(corpus.classes) - {*validation, *test}
    return Splits(corpus.only(train), corpus.only(validation) or None, corpus.only(test) or None)


def draw_classes(corpus: Corpus, validation: int, test: int) -> Splits[Corpus]:
    """Hold out this many classes. The choice depends on neither the seed nor the row order."""
    if validation + test >= len(corpus.classes):
        raise InputError(
            f"holding out {validation} validation and {test} test classes leaves none of the "
            f"{len(corpus.classes)} to train on"
        )
    shuffled = sorted(corpus.classes, key=lambda c: hashlib.sha256(str(c).encode()).digest())
    return split_classes(corpus, shuffled[test : test + validation], shuffled[:test])
