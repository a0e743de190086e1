"""Choosing the rows that are most worth labelling, from their embeddings.

Each next row is the one that best represents the rows that no labelled row resembles yet. This is
greedy facility location. It favours typical rows over odd ones, and it moves on to a group of rows
that has no label, which is where a missing class is.
"""

import heapq
import math

import numpy as np

from metacl.numerics import unit_length

ROWS_AT_A_TIME = 6000
# The similarity of two rows is their cosine to this power. It did better than 1 and 4 on five data
# sets that the benchmark does not report.
_SHARPNESS = 2
_PICKS_AT_A_TIME = 1000
_COVERED_AT_A_TIME = 2000
_ROWS_NEAR_A_NAME = 5


def sample_size(count: int) -> int:
    """How many random rows `typical_rows` looks at to choose this many."""
    return ROWS_AT_A_TIME * math.ceil(count / _PICKS_AT_A_TIME)


def typical_rows(
    rows: np.ndarray,
    count: int,
    labelled: np.ndarray,
    names: np.ndarray | None = None,
) -> list[int]:
    """The positions of up to `count` rows, the most useful first.

    Args:
        rows: [N, D] the unlabelled rows, in random order.
        labelled: [M, D] the rows that have a label.
        names: [K, D] the names of the classes that have no example. A row near each comes first.
    """
    rows, count = rows[: sample_size(count)], min(count, len(rows))
    if not count:
        return []
    # Some encoders put all texts close together. Centring gives every encoder the same range.
    centre = np.concatenate([rows, labelled]).mean(0)
    rows, covered = unit_length(rows - centre), unit_length(labelled - centre)
    chosen = [] if names is None else _near_names(rows, covered, unit_length(names - centre))
    chosen = chosen[:count]

    # All pairwise similarities would not fit in memory. So a large set of rows is split into random
    # parts, and each part supplies a share of the choices.
    left = np.setdiff1d(np.arange(len(rows)), chosen)
    parts = math.ceil(len(rows) / ROWS_AT_A_TIME)
    shares = map(len, np.array_split(np.arange(count - len(chosen)), parts))
    for part, share in zip(np.array_split(left, parts), shares, strict=True):
        so_far = np.concatenate([covered, rows[chosen]])
        chosen += part[_cover(rows[part], so_far, share)].tolist()
    return chosen


def _near_names(rows: np.ndarray, covered: np.ndarray, names: np.ndarray) -> list[int]:
    """The nearest row to each name, unless a row about as near has been given another label."""
    chosen: dict[int, None] = {}
    for name in names:
        cosines = rows @ name
        nearest = np.argsort(-cosines)[:_ROWS_NEAR_A_NAME]
        if (covered @ name).max(initial=-1) < cosines[nearest[-1]]:
            chosen[int(nearest[0])] = None
    return list(chosen)


def _cover(rows: np.ndarray, covered: np.ndarray, count: int) -> list[int]:
    """Greedily pick rows to maximise each row's summed similarity to its nearest labelled row."""

    def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        cosines = first @ second.T
        np.maximum(cosines, 0, out=cosines)
        cosines **= _SHARPNESS
        return cosines

    coverage = np.zeros(len(rows), dtype=rows.dtype)
    for start in range(0, len(covered), _COVERED_AT_A_TIME):
        nearest = likeness(rows, covered[start : start + _COVERED_AT_A_TIME]).max(1)
        np.maximum(coverage, nearest, out=coverage)
    stands_for = likeness(rows, rows)

    # Lazy greedy selection. A row's gain only falls as others are picked, so a row whose recomputed
    # gain still beats every other row's older gain is the best.
    losses = [(-math.inf, row) for row in range(len(rows))]
    chosen: list[int] = []
    while len(chosen) < count:
        _, row = heapq.heappop(losses)
        fresh = -float(np.maximum(stands_for[row] - coverage, 0).sum()), row
        if losses and fresh > losses[0]:
            heapq.heappush(losses, fresh)
        else:
            chosen.append(row)
            np.maximum(coverage, stands_for[row], out=coverage)
    return chosen
