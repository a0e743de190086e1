"""The confidence threshold above which a precision holds: Learn then Test (Angelopoulos et al.).

Thresholds are tested in a fixed order, from high to low, each by an exact binomial test. Stopping
at the first that fails keeps the chance of a broken promise at one test's level.
"""

import math
from bisect import bisect_left
from functools import cache

import numpy as np

# A test on very few rows is often failed by chance, which would end the sequence. So the first one
# takes at least this share of the answers.
_LEAST_SHARE = 0.1
_GROWTH = 1.03


@cache
def fewest_answers(precision: float, confidence: float, errors: int = 0) -> int:
    """How many answers with so many errors among them show the precision."""
    counts = range(errors + 1, 10**12)

    def is_enough(count: int) -> bool:
        return _chance_of_so_few(errors, count, 1 - precision) <= 1 - confidence

    return counts[bisect_left(counts, True, key=is_enough)]


def lowest_threshold(
    confidences: np.ndarray, is_right: np.ndarray, precision: float, confidence: float
) -> float | None:
    """The lowest threshold that passes, for answers [N]; None if not even the first does."""
    order = np.argsort(-confidences, kind="stable")
    ranked, errors = confidences[order], np.cumsum(~is_right[order])
    found = None
    for count in _counts_to_test(len(ranked), precision, confidence):
        # A threshold cannot separate answers of equal confidence.
        count = int(np.searchsorted(-ranked, -ranked[count - 1], side="right"))
        if _chance_of_so_few(int(errors[count - 1]), count, 1 - precision) > 1 - confidence:
            break
        found = float(ranked[count - 1])
    return found


def answers_needed(
    confidences: np.ndarray, is_right: np.ndarray, precision: float, confidence: float
) -> int | None:
    """How many answers like these would pass a first test; None if they are too often wrong."""
    ranked = is_right[np.argsort(-confidences, kind="stable")]
    fewest = fewest_answers(precision, confidence)
    if not len(ranked):
        return fewest
    # Beyond a hundred times as many, an estimate from these would mean nothing.
    for total in np.unique(np.geomspace(max(fewest, len(ranked) + 1), 100 * len(ranked) + fewest)):
        first = _counts_to_test(int(total), precision, confidence)[0]
        error_rate = 1 - ranked[: math.ceil(first / total * len(ranked))].mean()
        if _chance_of_so_few(round(error_rate * first), first, 1 - precision) <= 1 - confidence:
            return int(total)
    return None


def _counts_to_test(total: int, precision: float, confidence: float) -> list[int]:
    """The counts at which one more error is allowed, since each is the easiest test near it."""
    counts, errors = [], 0
    while (count := fewest_answers(precision, confidence, errors)) < total:
        if count >= _LEAST_SHARE * total:
            counts.append(count)
        errors = math.ceil(_GROWTH * errors) + (errors == 0)
    return [*counts, total] if total else []


def _chance_of_so_few(errors: int, count: int, error_rate: float) -> float:
    """The binomial distribution function. SciPy has one, but prediction does without SciPy."""
    if error_rate >= 1:
        return 0.0
    steps = np.arange(errors)
    ratios = np.log((count - steps) / (steps + 1) * error_rate / (1 - error_rate))
    log_chances = count * math.log1p(-error_rate) + np.concatenate([[0], ratios.cumsum()])
    return float(np.exp(log_chances).sum())
