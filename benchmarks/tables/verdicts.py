"""Judging claims by differences in accuracy, with a correction for their number."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from benchmarks.tables.cells import Rows
from metacl.training.results.intervals import critical_t

_POWER = 0.8


class Noise(NamedTuple):
    """The variance of one seed's difference between two methods, and its degrees of freedom."""

    variance: float
    degrees: int


def shared_noise(accuracies: list[list[float]]) -> Noise:
    """From [methods, seeds] accuracies: what is left once methods and seeds have their own means.

    Three seeds of two methods say little about the noise, so all the methods of a study share it.
    """
    table = np.array(accuracies)
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    degrees = (table.shape[0] - 1) * (table.shape[1] - 1)
    return Noise(2 * float(np.square(residuals).sum()) / degrees, degrees)


@dataclass(frozen=True)
class Claim:
    """`differences` has one for each seed and data set; `published` is in points.

    Without `noise`, it is estimated from the differences alone.
    """

    sentence: str
    differences: list[float]
    published: float | None = None
    noise: Noise | None = None

    def _error_and_degrees(self) -> tuple[float, int]:
        noise = self.noise or Noise(variance(self.differences), len(self.differences) - 1)
        return (noise.variance / len(self.differences)) ** 0.5, noise.degrees

    def half_width(self, claims: int) -> float:
        """Of an interval that holds together with those of the other `claims` 95% of the time."""
        error, degrees = self._error_and_degrees()
        return error * critical_t(degrees, claims)

    def smallest_effect(self, claims: int) -> float:
        """About the smallest true gain that such runs would show four times in five."""
        error, degrees = self._error_and_degrees()
        return self.half_width(claims) + error * float(stdtrit(degrees, _POWER))

    def verdict(self, claims: int) -> str:
        mean = fmean(self.differences)
        if abs(mean) <= self.half_width(claims):
            return "within noise"
        return "held" if mean > 0 else "failed"


def verdicts(claims: Iterable[Claim]) -> Rows:
    listed = list(claims)
    count = len(listed)
    yield ["claim", "verdict", "our gain", "could show", "pairs", "the paper's"]
    for claim in listed:
        yield [
            claim.sentence,
            f"**{claim.verdict(count)}**",
            f"{100 * fmean(claim.differences):+z.1f} ± {100 * claim.half_width(count):.1f}",
            f"{100 * claim.smallest_effect(count):.1f}",
            len(claim.differences),
            "" if claim.published is None else f"{claim.published:+.1f}",
        ]
