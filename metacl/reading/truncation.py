"""Cutting a sentence to length without losing its entities."""

from collections.abc import Sequence

import numpy as np


def tokens_to_keep(length: int, entities: Sequence[Sequence[int]], limit: int) -> np.ndarray:
    """The positions to keep, in order, given each entity's first and last token.

    That is the window that holds all the entities or, if it is too long, as many tokens around each
    entity as fit. An entity's first and last token are dropped last.
    """
    positions = np.arange(length)
    if length <= limit or not entities:
        return positions[:limit]
    edges = np.ravel(entities)
    cost = np.abs(positions[:, None] - edges).min(1)
    fits = edges.max() - edges.min() < limit
    for first, last in [(edges.min(), edges.max())] if fits else entities:
        cost[first : last + 1] -= length
    cost[edges] = -2 * length
    return np.sort(cost.argsort(kind="stable")[:limit])
