"""Estimating the accuracy that the labels so far give, and whether more labels still help."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import binomtest

from metacl.labelling.page.label_store import Answer
from metacl.numerics import ridge_influence

FEWEST_ROWS = 10
_PENALTY = 0.7
_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
_OPEN_ROWS = 3
_SMALL_GAIN = 0.05
_ONE_SIDED_90 = 1.28


class Ridge(NamedTuple):
    """A regression from embeddings [N, D] to classes [N, C], quick enough to fit for every row."""

    points: np.ndarray
    targets: np.ndarray

    def scores(self, queries: np.ndarray) -> np.ndarray:
        """[Q, D] -> [Q, C] near 1 for a class that fits, and near 0 for one that does not."""
        return queries @ (ridge_influence(self.points, _PENALTY).T @ self.targets)

    def held_out_scores(self) -> np.ndarray:
        """[N, C] each row's scores from a fit without that row."""
        influence = ridge_influence(self.points, _PENALTY)
        leverage = (influence * self.points).sum(1, keepdims=True)
        scores = self.points @ (influence.T @ self.targets)
        return (scores - leverage * self.targets) / (1 - leverage)


class Estimate(NamedTuple):
    """The accuracy on a random sample of the rows.

    Attributes:
        low, high: the accuracy's 95% Wilson interval.
        curve: (labels, accuracy) on the same rows, with only the earliest labels to learn from.
        trend: whether the later half of the labels has raised the accuracy.
    """

    accuracy: float
    low: float
    high: float
    curve: list[tuple[int, float]]
    trend: Literal["rising", "flat", "unclear"]


def random_sample(shuffled: Iterable[str], answers: Mapping[str, Answer]) -> list[str]:
    """The answered keys at the start of the shuffled file.

    The page draws its random rows in that order. A row that was suggested, or found by a search,
    counts too once the random draw reaches it. Otherwise the sample would be biased against typical
    rows, which are the ones suggested. A few unanswered rows are passed over, as other tabs may be
    showing them.
    """
    sample, unanswered = [], 0
    for key in shuffled:
        if key in answers:
            sample.append(key)
        elif (unanswered := unanswered + 1) == _OPEN_ROWS:
            break
    return sample


def estimate(labelled: Ridge, names: Ridge, tested: np.ndarray) -> Estimate | None:
    """Predict each tested row from all the other rows. None if there are too few.

    Args:
        labelled: the labelled rows, the earliest first.
        names: the classes' names, which count as further rows once a class has one of its own.
        tested: [Q] the positions of the rows that are a random sample.
    """
    if len(tested) < FEWEST_ROWS:
        return None
    sizes = [math.ceil(share * len(labelled.points)) for share in _SHARES]
    is_right = [_is_right(labelled, size, names, tested) for size in sizes]
    interval = binomtest(int(is_right[-1].sum()), len(tested)).proportion_ci(method="wilson")

    changes = is_right[-1].astype(int) - is_right[-2]
    # The 1 keeps a small sample in which no answer changed from looking certain.
    margin = _ONE_SIDED_90 * math.sqrt(np.count_nonzero(changes) + 1) / len(tested)
    trend: Literal["rising", "flat", "unclear"] = "unclear"
    if changes.mean() > margin:
        trend = "rising"
    elif changes.mean() + margin < _SMALL_GAIN:
        trend = "flat"
    curve = [(size, float(right.mean())) for size, right in zip(sizes, is_right, strict=True)]
    return Estimate(curve[-1][1], float(interval.low), float(interval.high), curve, trend)


def _is_right(labelled: Ridge, size: int, names: Ridge, tested: np.ndarray) -> np.ndarray:
    """[Q] whether a row's likeliest class is one of its own, given the first `size` rows."""
    model = Ridge(
        np.concatenate([labelled.points[:size], names.points]),
        np.concatenate([labelled.targets[:size], names.targets]),
    )
    is_inside, truths = tested < size, labelled.targets[tested]
    scores = model.scores(labelled.points[tested])
    scores[is_inside] = model.held_out_scores()[tested[is_inside]]
    # Allow only classes that have another row. A class's name may have been written for the very
    # row that is tested, which would leak its label.
    other_rows = labelled.targets[:size].sum(0) - truths * is_inside[:, None]
    best = np.where(other_rows > 0, scores, -np.inf).argmax(1)
    return (truths * other_rows)[np.arange(len(tested)), best] > 0
