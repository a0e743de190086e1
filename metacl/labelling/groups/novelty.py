"""How badly the known classes describe a group of rows."""

from typing import NamedTuple

import numpy as np

from metacl.numerics import unit_length

LEAST_NOVELTY = 0.05
_OWN_EXAMPLES = 5
_MOST_ROWS = 200


class Known(NamedTuple):
    """The classes' `means` [C, D] and their `examples` [M, D]. M may be 0."""

    means: np.ndarray
    examples: np.ndarray


def novelties(groups: list[np.ndarray], known: Known, centre: np.ndarray) -> list[float]:
    """For each group's rows [N, D], in random order: 0 if it is covered, and 1 if nothing is near.

    The rows' cosines to the nearest class mean and to the nearest example are compared with what
    five of the group's own rows would give as a class. So a loose group and a tight one are judged
    alike, and so are encoders whose cosines differ in range.

    Args:
        centre: [D] the mean of the rows of all groups.
    """
    # Mostly the classes' centre: the rows' own would take away what a common class's rows share.
    centre = np.vstack([known.means, centre]).mean(0)
    means, examples = (unit_length(each - centre) for each in known)
    return [_novelty(unit_length(rows[:_MOST_ROWS] - centre), means, examples) for rows in groups]


def _novelty(rows: np.ndarray, means: np.ndarray, examples: np.ndarray) -> float:
    shifts = range(1, min(_OWN_EXAMPLES + 1, len(rows)))
    own = np.stack([np.roll(rows, shift, axis=0) for shift in shifts])  # [5, N, D]
    pairs = [(rows @ means.T, (rows * unit_length(own.sum(0))).sum(1))]
    if len(examples):
        pairs.append((rows @ examples.T, (rows * own).sum(2).max(0)))
    ratios = [cosines.max(1).mean() / max(by_own.mean(), 1e-6) for cosines, by_own in pairs]
    return 1 - float(np.mean(ratios))
