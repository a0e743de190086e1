"""Choosing the softmax temperature, which sets how confident a head is."""

import math

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import logsumexp

from metacl.numerics import softmax

TEMPERATURES = 0.2, 5.0
"""The lowest and the highest for logits that the gate has scaled."""

# The gate is too sure of itself on a hard task, and too unsure on an easy one. The prior on the log
# temperature is normal, and its mean goes by the confidence: from that of a guess to certainty.
_PRIOR_MEANS, _PRIOR_DEVIATION = (0.35, -0.25), 0.2
# Fine-tuning pulls the classes apart, and its own examples most. So the temperature for new texts
# is a weighted geometric mean of those before and after, lowered for the accuracy that is gained.
_TUNED_WEIGHT, _TUNED_FACTOR = 0.4, 0.86


def likeliest_temperature(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Temperature scaling with a prior, which keeps a few lucky rows from making a head certain.

    Args:
        logits: [N, C] of rows that were held out, whose classes are `labels` [N].
        weights: [N] how many rows each counts as.
    """
    guess = 1 / logits.shape[1]
    prior_mean = np.interp(mean_confidence(logits, weights), (guess, 1), _PRIOR_MEANS)
    shortfalls = logits.astype(np.float64) - np.take_along_axis(logits, labels[:, None], 1)

    def loss(log_temperature: float) -> float:
        cross_entropy = weights @ logsumexp(shortfalls / math.exp(log_temperature), axis=1)
        return cross_entropy + ((log_temperature - prior_mean) / _PRIOR_DEVIATION) ** 2 / 2

    return math.exp(minimize_scalar(loss, bounds=np.log(TEMPERATURES)).x)


def tuned_temperature(
    temperature: float, untuned: np.ndarray, tuned: np.ndarray, weights: np.ndarray
) -> float:
    """The temperature after fine-tuning, from that before it.

    `untuned` and `tuned` [N, C] are the examples' leave-one-out logits. The second are nearly all
    right, since fine-tuning has seen the examples, so only their size says anything.
    """
    confidence = mean_confidence(untuned / temperature, weights)
    as_confident = temperature_for(tuned, confidence, TEMPERATURES, weights)
    return _TUNED_FACTOR * temperature ** (1 - _TUNED_WEIGHT) * as_confident**_TUNED_WEIGHT


def mean_confidence(logits: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean probability of the likeliest class, for logits [N, C]."""
    return float(np.average(softmax(logits).max(1), weights=weights))


def temperature_for(
    scores: np.ndarray,
    confidence: float,
    limits: tuple[float, float],
    weights: np.ndarray | None = None,
) -> float:
    """The softmax temperature, within `limits`, that gives scores [N, C] this mean confidence."""

    def excess(log_temperature: float) -> float:
        return mean_confidence(scores / math.exp(log_temperature), weights) - confidence

    lowest, highest = map(math.log, limits)
    if excess(lowest) <= 0 or excess(highest) >= 0:
        return math.exp(lowest if excess(lowest) <= 0 else highest)
    return math.exp(brentq(excess, lowest, highest, xtol=1e-4))
