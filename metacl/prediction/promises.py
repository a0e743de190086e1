"""What `calibrate` leaves in a model: its promise, and a record of the traffic that it saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from metacl.prediction.answers import Prediction


class Promise(NamedTuple):
    """With probability `confidence`, the answers above the threshold have this `precision`.

    Attributes:
        rows: how many labelled rows showed that.
        coverage: the share of them that were given a class.
    """

    precision: float
    confidence: float
    rows: int
    coverage: float


@dataclass(frozen=True, eq=False)
class TrafficSample:
    """How a model answered some texts: each one's likeliest column, confidence and best score [N].

    It holds no text and no embedding, so it can be shared with the model.
    """

    outcomes: np.ndarray
    confidences: np.ndarray
    best_scores: np.ndarray

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        outcomes = prediction.probabilities.argmax(1)
        return cls(outcomes, prediction.confidences, prediction.best_scores)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))
