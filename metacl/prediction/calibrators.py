"""Calibrators: from a head's scores to probabilities."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from metacl.prediction.arrays import softmax
from metacl.prediction.heads import NamedArrays


class Calibrator(Protocol):
    """A frozen dataclass of arrays. It is saved as `arrays()` and rebuilt as `Kind(**arrays)`."""

    kind: ClassVar[str]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """[N, C] -> [N, C] in fp64, each row by itself."""

    def arrays(self) -> Mapping[str, np.ndarray]: ...


@dataclass(frozen=True)
class Temperature(NamedArrays):
    """A softmax of the scores divided by one number."""

    kind: ClassVar[str] = "temperature"

    temperature: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "temperature", float(self.temperature))
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"the temperature is {self.temperature}")

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores.astype(np.float64) / self.temperature)


CALIBRATORS: dict[str, type[Calibrator]] = {kind.kind: kind for kind in (Temperature,)}
