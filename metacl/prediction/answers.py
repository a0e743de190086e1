"""A model's answers for some texts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metacl.labels import NOT_LABELLED, Labels, LabelSpace, NotLabelled
from metacl.numerics import highest_columns


@dataclass(frozen=True, eq=False)
class Prediction:
    """One row for each text, in the order given.

    Attributes:
        probabilities: [N, outcomes] in the order of the label space's outcomes.
        best_scores: [N] the head's highest score. It says how well a text fits any class, which
            the probabilities do not, since they are shares among the classes.
        embeddings: [N, D]
        is_empty: [N] whether a text was empty. All classes are then equally likely.
        was_cut: [N] whether a part of a text was not read, because of its length.
        least_confidence: the model's stored threshold, below which it abstains.
    """

    label_space: LabelSpace
    probabilities: np.ndarray
    best_scores: np.ndarray
    embeddings: np.ndarray
    is_empty: np.ndarray
    was_cut: np.ndarray
    least_confidence: float = 0.0

    def __len__(self) -> int:
        return len(self.probabilities)

    @property
    def confidences(self) -> np.ndarray:
        """[N] the probability that each text's answer is right."""
        return self.label_space.confidences(self.probabilities)

    def decisions(self, threshold: float | None = None) -> list[Labels | NotLabelled]:
        """Each text's labels; `NOT_LABELLED` if it is empty or the model abstains."""
        decisions = self.label_space.decide(self.probabilities, threshold)
        for row in np.flatnonzero(self.is_empty | (self.confidences < self.least_confidence)):
            decisions[row] = NOT_LABELLED
        return decisions

    def labels(self, threshold: float | None = None) -> list[Any]:
        """The decisions in the form that Python users get."""
        return list(map(self.label_space.answer, self.decisions(threshold)))

    def top_k(self, k: int) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        columns = highest_columns(self.probabilities, k)
        chances = np.take_along_axis(self.probabilities, columns, axis=1)
        classes = self.label_space.outcomes
        return [
            [(classes[column], chance) for column, chance in pairs]
            for pairs in map(zip, columns.tolist(), chances.tolist())
        ]
