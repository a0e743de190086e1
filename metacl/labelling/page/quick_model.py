"""Ridge regression on fixed embeddings, which is quick enough to fit again for every row."""

from dataclasses import dataclass

import numpy as np

_PENALTY = 0.7


@dataclass(frozen=True)
class Ridge:
    """A regression from embeddings to classes.

    Attributes:
        points: [N, D] the rows to learn from.
        targets: [N, C] 1 for each class that a row has, and otherwise 0.
    """

    points: np.ndarray
    targets: np.ndarray

    def scores(self, queries: np.ndarray) -> np.ndarray:
        """[Q, D] -> [Q, C] near 1 for a class that fits, and near 0 for one that does not."""
        return self._solved(queries) @ (self.points.T @ self.targets)

    def held_out_scores(self, rows: np.ndarray) -> np.ndarray:
        """[Q] row indices -> [Q, C] leave-one-out scores, each from a fit without that row."""
        solved = self._solved(self.points[rows])
        own_weight = (solved * self.points[rows]).sum(1, keepdims=True)
        scores = solved @ (self.points.T @ self.targets)
        return (scores - own_weight * self.targets[rows]) / (1 - own_weight)

    def _solved(self, queries: np.ndarray) -> np.ndarray:
        penalty = _PENALTY * np.eye(self.points.shape[1], dtype=self.points.dtype)
        return np.linalg.solve(self.points.T @ self.points + penalty, queries.T).T
