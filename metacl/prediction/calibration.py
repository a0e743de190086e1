"""From a head's scores to logits whose probabilities can be trusted."""

import math
from dataclasses import dataclass

import numpy as np

from metacl.numerics import Array


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling (Guo et al., 2017), and the classes' priors.

    Attributes:
        temperature: divides the scores.
        biases: [C] the log class priors, added to the logits; None if the priors are equal.
        unadapted: the temperature before the head was adapted to unlabelled texts, if it was. An
            edit starts from that one, and adapts the head anew.
        prior_strength: the power of the training shares that the priors are, if they are. Only an
            edit needs it.
    """

    temperature: float = 1.0
    biases: Array | None = None
    unadapted: float | None = None
    prior_strength: float | None = None

    def __post_init__(self) -> None:
        # Dividing by NumPy's own number makes the logits fp64.
        object.__setattr__(self, "temperature", np.float64(self.temperature))
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"the softmax temperature is {self.temperature}")

    def logits(self, scores: Array) -> Array:
        """[N, C] -> [N, C]"""
        logits = scores / self.temperature
        return logits if self.biases is None else logits + self.biases
