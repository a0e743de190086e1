"""The answers that a model can give."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from metacl.data.tables.labels import as_seen

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class LabelSpace:
    """The classes, and the rule that turns their probabilities into an answer.

    Attributes:
        classes: the labels, in the order of the head's columns. A class needs no example.
        descriptions: words that say what a label means, for the labels that have some.
    """

    classes: tuple[Any, ...]
    descriptions: Mapping[Any, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.classes)

    def decide(self, probabilities: np.ndarray) -> list[Any]:
        """[N, C] -> each text's answer: its likeliest class, or the first of those that tie."""
        return [self.classes[column] for column in probabilities.argmax(1).tolist()]

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        """[N, C] -> [N] how far each text is from another answer, in log odds."""
        second, first = np.log(np.partition(probabilities, -2, axis=1)[:, -2:] + 1e-300).T
        return first - second

    def columns(self, labels: Iterable[Any]) -> np.ndarray:
        """[N] each label's position among the classes."""
        return np.array([self._column_of[label] for label in labels], dtype=np.int64)

    @cached_property
    def _column_of(self) -> dict[Any, int]:
        return {label: column for column, label in enumerate(self.classes)}

    def own_labels(self, labels: Iterable[Any]) -> list[Any]:
        """A file's labels are text, while a model that was fitted from Python may have numbers."""
        known = {str(label): label for label in self.classes}
        look_alike = {as_seen(name): label for name, label in known.items()}
        has_numbers = not isinstance(self.classes[0], str)

        def own(label: Any) -> Any:
            if has_numbers and _NUMBER.fullmatch(str(label)):
                return json.loads(str(label))
            return known.get(str(label), look_alike.get(as_seen(str(label)), label))

        return list(map(own, labels))

    def to_json(self) -> dict[str, Any]:
        # Pairs, because the keys of a JSON object cannot be numbers.
        return {"classes": self.classes, "descriptions": list(self.descriptions.items())}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        classes = tuple(content["classes"])
        if len(set(classes)) < max(2, len(classes)):
            raise ValueError("it needs two classes or more, all different")
        return cls(classes, dict(content["descriptions"]))
