"""Intervals for a mean score, and for the difference between two methods on the same episodes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

# Consecutive groups of episodes, each as its count and its weight in the mean.
Strata = Sequence[tuple[int, float]]


class Difference(NamedTuple):
    """One method's mean score less another's, and half the width of its interval."""

    mean: float
    half_width: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.half_width, self.mean + self.half_width

    @property
    def is_significant(self) -> bool:
        return abs(self.mean) > self.half_width


def critical_t(degrees: int, comparisons: int = 1) -> float:
    """Student's t for intervals that all hold together 95% of the time (Bonferroni)."""
    return float(stdtrit(degrees, 1 - 0.025 / comparisons))


def half_interval(values: Iterable[float], comparisons: int = 1) -> float:
    """Half the width of the 95% interval of a mean, by Student's t; 0 for a single value."""
    sample = np.fromiter(values, dtype=float)
    if len(sample) < 2:
        return 0.0
    return critical_t(len(sample) - 1, comparisons) * float(sample.var(ddof=1) / len(sample)) ** 0.5


def paired_difference(
    first: ArrayLike,
    second: ArrayLike,
    comparisons: int = 1,
    same_seeds: bool = True,
    strata: Strata | None = None,
) -> Difference:
    """The first method's mean score less the second's, with a 95% interval.

    The interval covers the draw of the episodes and, for a method with several seeds, the draw of
    the seeds. Each of the two has its own t, and their half-widths add in squares.
    Pooling their degrees of freedom would give intervals that are too short with three seeds.

    Args:
        first: [seeds, episodes] or [episodes] scores.
        second: the same for the other method. Each column must be the same episode in both.
        comparisons: how many intervals must hold together.
        same_seeds: whether each row, too, is the same seed in both.
        strata: for a weighted mean over groups of episodes; by default they are one group.
    """
    ours, theirs = (np.atleast_2d(np.asarray(each, dtype=float)) for each in (first, second))
    if ours.shape[1] != theirs.shape[1] or (same_seeds and len(ours) != len(theirs)):
        raise ValueError(f"scores of the shapes {ours.shape} and {theirs.shape} are not paired")
    strata = strata or [(ours.shape[1], 1.0)]
    weights = np.concatenate([np.full(count, weight / count) for count, weight in strata])
    by_episode = ours.mean(0) - theirs.mean(0)
    mean = float(weights @ by_episode)
    if min(count for count, _ in strata) < 2:
        return Difference(mean, np.inf)

    episode_variance, seed_terms = _variance_of_mean(by_episode, strata), 0.0
    for scores in [ours - theirs] if same_seeds else [ours, theirs]:
        seeds = len(scores)
        if seeds > 1:
            seed_terms += half_interval(scores @ weights, comparisons) ** 2
            # The noise of one seed on one episode is in both terms, and must count only once.
            noise = sum(_variance_of_mean(row, strata) for row in scores - scores.mean(0))
            episode_variance -= noise / (seeds * (seeds - 1))
    t = critical_t(len(by_episode) - len(strata), comparisons)
    return Difference(mean, float(np.sqrt(seed_terms + t**2 * max(0.0, episode_variance))))


def _variance_of_mean(scores: np.ndarray, strata: Strata) -> float:
    counts, weights = np.transpose(strata)
    groups = np.split(scores, np.cumsum(counts[:-1]).astype(int))
    return float(np.sum(weights**2 * [group.var(ddof=1) for group in groups] / counts))
