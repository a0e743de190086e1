"""Arithmetic on rows of numbers."""

import numpy as np


def unit_length(rows: np.ndarray) -> np.ndarray:
    """[N, D] with each row scaled to length 1. A row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def softmax(logits: np.ndarray) -> np.ndarray:
    """[N, C] -> [N, C]"""
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def highest_columns(values: np.ndarray, count: int) -> np.ndarray:
    """[N, C] -> [N, count] with the highest value's column first. The earlier column wins a tie."""
    if count == 1:
        return values.argmax(1)[:, None]
    return np.argsort(-values, axis=1, kind="stable")[:, :count]
