"""Calibrators: from a head's scores to probabilities."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from metacl.prediction.arrays import sigmoid, softmax
from metacl.prediction.heads import NamedArrays


class Calibrator(Protocol):
    """A frozen dataclass of arrays. It is saved as `arrays()` and rebuilt as `Kind(**arrays)`."""

    kind: ClassVar[str]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Scores [N, C] -> probabilities [N, C] in fp64. Rows are independent of each other."""

    def arrays(self) -> Mapping[str, np.ndarray]: ...


@dataclass(frozen=True)
class Temperature(NamedArrays):
    """Temperature scaling: a softmax of the scores divided by the softmax temperature.

    Attributes:
        biases: [C] the log class priors, added to the logits; None if the priors are equal.
        unadapted: the softmax temperature before the head was adapted to unlabelled texts, if it
            was. An edit starts from that one, and adapts the head anew.
    """

    kind: ClassVar[str] = "temperature"

    temperature: float
    biases: np.ndarray | None = None
    unadapted: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "temperature", float(self.temperature))
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"the softmax temperature is {self.temperature}")

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = scores.astype(np.float64) / self.temperature
        return softmax(logits if self.biases is None else logits + self.biases)


@dataclass(frozen=True)
class Sigmoid(NamedArrays):
    """For several labels a row: each score is the log odds of its own label."""

    kind: ClassVar[str] = "sigmoid"

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return sigmoid(scores.astype(np.float64))


CALIBRATORS: dict[str, type[Calibrator]] = {kind.kind: kind for kind in (Sigmoid, Temperature)}
