"""Finding the softmax temperature at which a head's confidence matches its accuracy."""

import math

import numpy as np
from scipy.optimize import brentq

from metacl.numerics import softmax


def temperature_for(
    scores: np.ndarray,
    confidence: float,
    limits: tuple[float, float],
    weights: np.ndarray | None = None,
) -> float:
    """The softmax temperature, within `limits`, that gives scores [N, C] this mean confidence."""

    def excess(log_temperature: float) -> float:
        confidences = softmax(scores / math.exp(log_temperature)).max(1)
        return float(np.average(confidences, weights=weights)) - confidence

    lowest, highest = map(math.log, limits)
    if excess(lowest) <= 0 or excess(highest) >= 0:
        return math.exp(lowest if excess(lowest) <= 0 else highest)
    return math.exp(brentq(excess, lowest, highest, xtol=1e-4))
