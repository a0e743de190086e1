"""The protocol of a label space: how labels are read, and how probabilities become labels."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from metacl.errors import InputError
from metacl.labels.rows import NONE_LABEL, NOT_LABELLED, Labels, NotLabelled, TextRow, sorted_labels
from metacl.labels.spelling import as_seen, folded_label
from metacl.numerics import Array

MAX_CLASSES = 100_000
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class LabelSpace(ABC):
    """The classes, and the rules for a row's labels: `OneLabel` or `SeveralLabels`.

    Attributes:
        classes: in the order of the head's columns. A class needs no example.
        descriptions: words that say what a class means, for those that have some.
        allow_none: whether "none of these" has a probability of its own, after the classes'.
        none_label: what the training data called a row that fits no class, if anything.
        column_order: the classes as the user ordered them, if that order is kept.
    """

    kind: ClassVar[str]
    activation: ClassVar[str]
    """The name of the function that `probabilities` computes."""
    other_separators: ClassVar[str] = ""
    """What other tools put between a row's labels, if it may have several."""
    outlives_its_classes: ClassVar[bool]
    """Whether a row stays, as an example of none of the others, when its classes are removed."""

    classes: tuple[Any, ...] = ()
    descriptions: Mapping[Any, str] = field(default_factory=dict)
    allow_none: bool = False
    none_label: Any = None
    column_order: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.classes)

    def __bool__(self) -> bool:
        return True

    @property
    def outcomes(self) -> tuple[Any, ...]:
        """What each column of the probabilities stands for: the classes, and then perhaps None."""
        return (*self.classes, None) if self.allow_none else self.classes

    @property
    def ordered_outcomes(self) -> list[Any]:
        """The outcomes in the user's order. Classes that were added since come last."""
        return list(dict.fromkeys([*self.column_order, *self.outcomes]))

    @property
    def options(self) -> dict[str, Any]:
        """The options for which `label_space_for` gives this kind of label space."""
        return {"multi_label": False, "allow_none": self.allow_none, "none_label": self.none_label}

    # Reading labels.

    @property
    @abstractmethod
    def accepts_none(self) -> bool:
        """Whether a row's labels may be `NONE_OF_THESE`."""

    @abstractmethod
    def names_in(self, value: Any) -> list[Any]:
        """The names in one cell of a file, or in one row's Python value."""

    @abstractmethod
    def blank_means(self, has_none_marks: bool) -> Labels | NotLabelled:
        """What an empty cell says, given whether other rows of its file spell out "none"."""

    def means_none(self, name: Any) -> bool:
        """Whether this name says that no class fits, in any letter case."""
        return bool(self._none_marks) and folded_label(name) in self._none_marks

    @cached_property
    def _none_marks(self) -> set[str]:
        marks = [] if self.none_label is None else [self.none_label]
        if self.accepts_none and NONE_LABEL not in self.classes:
            marks.append(NONE_LABEL)
        return set(map(folded_label, marks))

    def labels_of(self, names: Iterable[Any]) -> Labels:
        """A row's labels from its names. Raises `InputError` if a row cannot have so many."""
        return sorted_labels(name for name in names if not self.means_none(name))

    def own_rows(self, rows: Iterable[TextRow]) -> list[TextRow]:
        """The rows with their labels as the model spells them."""
        return [
            row._replace(labels=sorted_labels(map(self.own_class, row.labels)))
            if row.labels is not NOT_LABELLED
            else row
            for row in rows
        ]

    def own_class(self, name: Any) -> Any:
        """The class of this name. A file's names are text, but a model's may be numbers."""
        if self.classes and not isinstance(self.classes[0], str) and _NUMBER.fullmatch(str(name)):
            return json.loads(str(name))
        spelled = self._class_by_spelling
        return spelled.get(str(name), spelled.get(as_seen(str(name)), name))

    @cached_property
    def _class_by_spelling(self) -> dict[str, Any]:
        exact = {str(label): label for label in self.classes}
        return {as_seen(name): label for name, label in exact.items()} | exact

    def with_classes(self, classes: Iterable[Any]) -> Self:
        """The same rules for these classes. Raises if they are too few, too many or mixed."""
        distinct = set(classes)
        if len(distinct) + self.allow_none < 2:
            raise InputError(f"a classifier needs 2 classes or more, not {len(distinct)}")
        if len(distinct) > MAX_CLASSES:
            raise InputError(f"{len(distinct):,} classes are past the limit of {MAX_CLASSES:,}")
        if not any(all(isinstance(c, kind) for c in distinct) for kind in (str, int | float)):
            raise InputError("labels must be all strings or all numbers")
        order = tuple(label for label in self.column_order if label in distinct)
        return replace(self, classes=tuple(sorted(distinct)), column_order=order)

    def in_order(self, classes: Sequence[Any]) -> Self:
        """With the user's order of the classes, where the estimator's columns follow it."""
        return self

    def columns(self, outcomes: Iterable[Any]) -> np.ndarray:
        """[N] each outcome's position."""
        return np.array([self._column_of[each] for each in outcomes], dtype=np.int64)

    @cached_property
    def _column_of(self) -> dict[Any, int]:
        return {outcome: column for column, outcome in enumerate(self.outcomes)}

    def indicators(self, rows: Sequence[Iterable[Any]]) -> np.ndarray:
        """[N, C] 1 for each class that a row's labels name."""
        matrix = np.zeros((len(rows), len(self)), dtype=np.float32)
        for row, labels in zip(matrix, rows, strict=True):
            row[self.columns(labels)] = 1
        return matrix

    # Answering. Probabilities are [N, outcomes].

    @abstractmethod
    def probabilities(self, logits: Array) -> Array:
        """[N, C] -> [N, C]"""

    @abstractmethod
    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        """The inverse of `probabilities`."""

    @abstractmethod
    def probabilities_of_nothing(self) -> np.ndarray:
        """[outcomes] for an empty text."""

    @abstractmethod
    def decide(
        self, probabilities: np.ndarray, threshold: float | None = None
    ) -> list[Labels | NotLabelled]:
        """Each text's labels, or `NOT_LABELLED` where the model abstains."""

    @abstractmethod
    def answer(self, labels: Labels | NotLabelled) -> Any:
        """A row's labels in the form that Python users give and get."""

    @abstractmethod
    def confidences(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """[N] the probability that each text's labels are right."""

    @abstractmethod
    def chances_of(self, probabilities: np.ndarray, rows: Sequence[Labels]) -> np.ndarray:
        """[N] the probability that each text has exactly the labels in `rows`."""

    @abstractmethod
    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        """[N] the gap in log odds between each text's answer and the next likeliest answer."""

    @abstractmethod
    def ranking_columns(self, top_k: int) -> dict[int, tuple[str, str]]:
        """{rank from 0: names of its label and probability columns}, for after the answer's own."""

    # Judging.

    def can_hold_out(self, labels: Labels, copies: int) -> bool:
        """Whether a fit can do without one of the `copies` rows that have these labels."""
        return True

    @abstractmethod
    def outcomes_in(self, labels: Labels) -> set[Any]:
        """The outcomes that a row with these labels counts for, in each class's figures."""

    @abstractmethod
    def forecasts(
        self, probabilities: np.ndarray, truths: Sequence[Labels]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities [M] by which calibration is judged, and [M] whether each came true."""

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "classes": self.classes,
            # Pairs, because the keys of a JSON object cannot be numbers.
            "descriptions": list(self.descriptions.items()),
            "allow_none": self.allow_none,
            "none_label": self.none_label,
            "column_order": self.column_order,
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        space = cls(
            tuple(content["classes"]),
            dict(content["descriptions"]),
            content["allow_none"],
            content["none_label"],
            tuple(content["column_order"]),
        )
        if len(set(space.outcomes)) < max(2, len(space.outcomes)):
            raise ValueError("it needs two classes or more, all different")
        return space
