"""How a model of release 0.2 answers a text past its encoder's limit, until it is edited.

It scores each passage as if it were a text, and pools their probabilities.
"""

import numpy as np

from metacl.labels import LabelSpace
from metacl.numerics import log_odds

_SHARPNESS = 100


def pooled_over_passages(
    space: LabelSpace,
    probabilities: np.ndarray,
    embeddings: np.ndarray,
    class_means: np.ndarray | None,
    starts: np.ndarray,
) -> np.ndarray:
    """[passages, outcomes] -> [texts, outcomes]. `starts` [texts] are the first passages."""
    if len(starts) == len(probabilities):
        return probabilities
    if space.activation == "sigmoid":
        return np.maximum.reduceat(probabilities, starts)
    if space.allow_none:
        relevance = -2 * log_odds(probabilities[:, -1].clip(1e-12, 1 - 1e-12))
    elif class_means is None:
        relevance = np.log(probabilities.max(1))
    else:
        relevance = _SHARPNESS * (embeddings @ class_means.T).max(1)
    counts = np.diff(starts, append=len(relevance))
    weights = np.exp(relevance - np.maximum.reduceat(relevance, starts).repeat(counts))
    sums = np.add.reduceat(weights[:, None] * probabilities, starts)
    return sums / sums.sum(1, keepdims=True)
