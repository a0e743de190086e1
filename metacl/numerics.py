"""Formulas that run on NumPy arrays and on PyTorch tensors alike.

Prediction computes them in NumPy. Meta-training differentiates them, and an export traces them, in
PyTorch. So they use only the operations that the two libraries spell the same way.
"""

import sys
from typing import Any

import numpy as np

Array = Any
"""A NumPy array or a PyTorch tensor."""


def library_of(array: Array) -> Any:
    """`numpy` or `torch`. Whoever holds a tensor has imported torch, so this never does."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def unit_length(rows: Array) -> Array:
    """[..., D] with each row scaled to length 1. A row of zeros stays as it is."""
    lengths = library_of(rows).linalg.vector_norm(rows, axis=-1, keepdims=True)
    return rows / lengths.clip(min=1e-12)


def softmax(logits: Array) -> Array:
    """[..., C] -> [..., C]"""
    xp = library_of(logits)
    weights = xp.exp(logits - xp.amax(logits, -1)[..., None])
    return weights / weights.sum(-1)[..., None]


def sigmoid(logits: Array) -> Array:
    # Past 80, the exponential would overflow in fp32.
    return 1 / (1 + library_of(logits).exp(-logits.clip(min=-80)))


def log_odds(chances: Any) -> Any:
    """The inverse of `sigmoid`, in NumPy. It stays finite at 0 and 1."""
    return np.log(chances + 1e-300) - np.log(1 - chances + 1e-300)


def class_sums(rows: Array, class_ids: Array, classes: int) -> Array:
    """[N, D] and [N] -> [C, D]"""
    if library_of(rows) is not np:
        return rows.new_zeros(classes, rows.shape[1]).index_add_(0, class_ids, rows)
    sums = np.zeros((classes, rows.shape[1]), dtype=rows.dtype)
    np.add.at(sums, class_ids, rows)
    return sums


def class_maxima(cosines: Array, class_ids: Array, classes: int) -> Array:
    """[Q, N] and [N] -> [Q, C] each class's highest cosine, or -1 if it has no column."""
    if library_of(cosines) is not np:
        lowest = cosines.new_full((cosines.shape[0], classes), -1)
        return lowest.scatter_reduce(1, class_ids.expand_as(cosines), cosines, "amax")
    order = class_ids.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(class_ids[order], prepend=-1))
    highest = np.full((len(cosines), classes), -1, dtype=cosines.dtype)
    highest[:, class_ids[order[starts]]] = np.maximum.reduceat(cosines[:, order], starts, axis=1)
    return highest


def ridge_influence(features: Array, penalty: Any, weights: Array | None = None) -> Array:
    """Solve a ridge regression for any targets: [..., N, D] -> [..., N, D].

    Row n is what a target of 1 for example n adds to the coefficients. So the coefficients [D, C]
    for targets [N, C] are `influence.mT @ targets`, and an example's leverage on its own
    prediction is the dot product of its features and its influence.

    Args:
        weights: [N] multiply the examples' squared errors.
    """
    xp, (count, width) = library_of(features), features.shape[-2:]
    roots = 1 if weights is None else weights[:, None] ** 0.5
    scaled = features * roots
    ridge = penalty * xp.eye(min(count, width), dtype=scaled.dtype, device=scaled.device)
    # The two forms are equal, by the Woodbury identity. Each solves the smaller system.
    if count <= width:
        return roots * xp.linalg.solve(scaled @ scaled.mT + ridge, scaled)
    return roots * xp.linalg.solve(scaled.mT @ scaled + ridge, scaled.mT).mT


def highest_columns(values: np.ndarray, count: int) -> np.ndarray:
    """[N, C] -> [N, count] with the highest value's column first. The earlier column wins a tie."""
    if count == 1:
        return values.argmax(1)[:, None]
    return np.argsort(-values, axis=1, kind="stable")[:, :count]
