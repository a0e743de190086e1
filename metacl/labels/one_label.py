"""One label a row: the classes exclude each other."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from metacl.errors import InputError
from metacl.labels.rows import NONE_OF_THESE, NOT_LABELLED, Labels, NotLabelled
from metacl.labels.space import LabelSpace
from metacl.numerics import Array, softmax


class OneLabel(LabelSpace):
    """An answer is the likeliest class or, with `allow_none`, None for "none of these"."""

    kind, activation = "one-label", "softmax"
    outlives_its_classes = False

    @property
    def accepts_none(self) -> bool:
        return self.allow_none

    def names_in(self, value: Any) -> list[Any]:
        if isinstance(value, Iterable) and not isinstance(value, str):
            raise InputError(
                "give each text one label, not a list or a matrix of them, or use multi_label=True"
            )
        return [value]

    def blank_means(self, has_none_marks: bool) -> Labels | NotLabelled:
        return NONE_OF_THESE if self.means_none("") else NOT_LABELLED

    def labels_of(self, names: Iterable[Any]) -> Labels:
        labels = super().labels_of(names)
        if len(labels) > 1:
            raise InputError(
                f"a row has several labels, {list(labels)!r:.60}; give each row one label, or fit "
                "with --multi-label"
            )
        return labels

    def probabilities(self, logits: Array) -> Array:
        return softmax(logits)

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities + 1e-300)

    def probabilities_of_nothing(self) -> np.ndarray:
        return np.full(len(self.outcomes), 1 / len(self.outcomes))

    def decide(
        self, probabilities: np.ndarray, threshold: float | None = None
    ) -> list[Labels | NotLabelled]:
        """The likeliest outcome, or the first of those that tie. It abstains below `threshold`."""
        decisions: list[Labels | NotLabelled] = [
            (self.classes[column],) if column < len(self) else NONE_OF_THESE
            for column in probabilities.argmax(1).tolist()
        ]
        for row in np.flatnonzero(probabilities.max(1) < (threshold or 0)):
            decisions[row] = NOT_LABELLED
        return decisions

    def answer(self, labels: Labels | NotLabelled) -> Any:
        return None if labels is NOT_LABELLED or labels == NONE_OF_THESE else labels[0]

    def confidences(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        return probabilities.max(1)

    def chances_of(self, probabilities: np.ndarray, rows: Sequence[Labels]) -> np.ndarray:
        return probabilities[np.arange(len(rows)), self.columns(map(self.answer, rows))]

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        second, first = np.log(np.partition(probabilities, -2, axis=1)[:, -2:] + 1e-300).T
        return first - second

    def ranking_columns(self, top_k: int) -> dict[int, tuple[str, str]]:
        """The runners-up only, since the answer is the first of the ranking."""
        return {
            rank: (f"prediction_{rank + 1}", f"confidence_{rank + 1}") for rank in range(1, top_k)
        }

    def can_hold_out(self, labels: Labels, copies: int) -> bool:
        return copies > 1 or labels == NONE_OF_THESE

    def outcomes_in(self, labels: Labels) -> set[Any]:
        """None, for "none of these", counts as one more class."""
        return {self.answer(labels)}

    def forecasts(
        self, probabilities: np.ndarray, truths: Sequence[Labels]
    ) -> tuple[np.ndarray, np.ndarray]:
        pairs = zip(self.decide(probabilities), truths, strict=True)
        return probabilities.max(1), np.array([answer == truth for answer, truth in pairs])
