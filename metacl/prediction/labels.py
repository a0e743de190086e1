"""The answers that a model can give."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from metacl.tables.labels import as_seen

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)
_LABEL_THRESHOLD = 0.5


@dataclass(frozen=True)
class LabelSpace:
    """The classes, and the rule that turns their probabilities into an answer.

    Attributes:
        classes: the labels, in the order of the head's columns. A class needs no example.
        descriptions: words that say what a label means, for the labels that have some.
        allow_none: whether None, for "no class fits", is an answer too.
        multi_label: whether an answer is a list of any number of classes.
        none_label: what the training data called a row that fits no class, if anything.
    """

    classes: tuple[Any, ...]
    descriptions: Mapping[Any, str] = field(default_factory=dict)
    allow_none: bool = False
    multi_label: bool = False
    none_label: Any = None

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def outcomes(self) -> tuple[Any, ...]:
        """What each column of the probabilities stands for: the classes, and then perhaps None."""
        return (*self.classes, None) if self.allow_none else self.classes

    @property
    def meaning(self) -> dict[str, Any]:
        """The arguments that `labelled_only` needs to read labels for this model."""
        flags = {"allow_none": self.allow_none, "multi_label": self.multi_label}
        return {**flags, "none_label": self.none_label, "classes": self.classes}

    def decide(self, probabilities: np.ndarray, threshold: float | None = None) -> list[Any]:
        """[N, outcomes] -> each text's answer.

        That is its likeliest outcome, the first of those that tie, or None below `threshold`. With
        several labels, it is the list of those that reach `threshold`; None or 0 means a half.
        """
        outcomes = self.outcomes
        if self.multi_label:
            chosen = probabilities >= (threshold or _LABEL_THRESHOLD)
            return [[outcomes[column] for column in np.flatnonzero(row)] for row in chosen]
        is_sure = (probabilities.max(1) >= (threshold or 0)).tolist()
        best = zip(probabilities.argmax(1).tolist(), is_sure, strict=True)
        return [outcomes[column] if sure else None for column, sure in best]

    def confidences(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """[N] the probability of the likeliest outcome, or that a whole list of labels is right."""
        if not self.multi_label:
            return probabilities.max(1)
        chosen = probabilities >= (threshold or _LABEL_THRESHOLD)
        return np.where(chosen, probabilities, 1 - probabilities).prod(1)

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        """[N, outcomes] -> [N] the log-odds gap between each text's answer and the runner-up."""
        if self.multi_label:
            return np.abs(np.log((probabilities + 1e-300) / (1 - probabilities + 1e-300))).min(1)
        second, first = np.log(np.partition(probabilities, -2, axis=1)[:, -2:] + 1e-300).T
        return first - second

    def columns(self, labels: Iterable[Any]) -> np.ndarray:
        """[N] each label's position among the outcomes."""
        return np.array([self._column_of[label] for label in labels], dtype=np.int64)

    def indicators(self, labels: Iterable[Any]) -> np.ndarray:
        """[N, C] 1 for each class that a row's label, or list of labels, names."""
        rows = [self.columns(classes_in(label)) for label in labels]
        matrix = np.zeros((len(rows), len(self)), dtype=np.float32)
        for row, columns in zip(matrix, rows, strict=True):
            row[columns] = 1
        return matrix

    @cached_property
    def _column_of(self) -> dict[Any, int]:
        return {label: column for column, label in enumerate(self.outcomes)}

    def own_labels(self, labels: Iterable[Any]) -> list[Any]:
        """Map labels to the model's own. A file's labels are text, but a model's may be numbers."""
        known = {str(label): label for label in self.classes}
        look_alike = {as_seen(name): label for name, label in known.items()}
        has_numbers = not isinstance(self.classes[0], str)

        def own(label: Any) -> Any:
            if label is None:
                return None
            if isinstance(label, list | tuple):
                return tuple(map(own, label))
            if has_numbers and _NUMBER.fullmatch(str(label)):
                return json.loads(str(label))
            return known.get(str(label), look_alike.get(as_seen(str(label)), label))

        return list(map(own, labels))

    def to_json(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            # Pairs, because the keys of a JSON object cannot be numbers.
            "descriptions": list(self.descriptions.items()),
            "allow_none": self.allow_none,
            "multi_label": self.multi_label,
            "none_label": self.none_label,
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        classes, descriptions = tuple(content["classes"]), dict(content["descriptions"])
        space = cls(**{**content, "classes": classes, "descriptions": descriptions})
        if len(set(space.outcomes)) < max(2, len(space.outcomes)):
            raise ValueError("it needs two classes or more, all different")
        return space


def classes_in(label: Any) -> tuple[Any, ...]:
    """The classes that a row's label names: none, one or several."""
    if isinstance(label, list | tuple):
        return tuple(label)
    return () if label is None else (label,)
