"""Fitting the head for several labels a row.

Each label has two scores: a ridge regression on the examples, and the part of a text's cosine to
the label's name that such a regression does not explain. One logistic regression, the "stack", is
shared by all labels and turns those scores into log odds. It is fitted on each row's held-out
scores, so a rare label is calibrated by the others.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from metacl.learners.blend.gate import Part, Role
from metacl.prediction import Examples, HeldOutPrediction, LabelSpace, LinearHead, Predictor
from metacl.prediction.arrays import sigmoid, unit_length
from metacl.prediction.heads import class_sums

# These were chosen on MixSNIPS, and on texts joined from the start's validation sources.
_PART_WEIGHTS = {Role.FIRST_ENCODER: 0.4, Role.OTHER_ENCODER: 0.4, Role.INNER_LAYER: 0.2}
_PENALTY = 0.3
# The stack's prior weights for: the regression's score, the name's score, the label's rarity, the
# regression's score times the rarity, and the intercept.
_USUAL_STACK = np.array([12.0, 9.0, 4.0, 6.0, -8.0])
_PULL_TO_USUAL = 0.1
_MOST_PAIRS = 500_000


def fit_multi_label(
    label_space: LabelSpace,
    examples: Examples,
    evidence: Examples,
    parts: Sequence[Part],
    untuned: np.ndarray | None,
    earlier: Predictor | None,
) -> tuple[LinearHead, tuple[HeldOutPrediction | None, ...]]:
    """The head, and each example's held-out prediction. See `build_predictor`."""
    copies = examples.first_copies
    distinct = np.unique(copies)
    targets = label_space.indicators(examples.labels)[distinct].astype(np.float64)
    weights = examples.row_weights[distinct].astype(np.float64)

    def regression(embeddings: np.ndarray) -> _Regression:
        points, names = np.split(embeddings.astype(np.float64), [len(examples)])
        name_labels = label_space.columns(evidence.labels)
        return _Regression(points[distinct], targets, weights, names, name_labels, parts)

    fitted = regression(np.concatenate([examples.embeddings, evidence.embeddings]))
    if earlier and isinstance(earlier.head, LinearHead) and earlier.head.stack is not None:
        # Fine-tuning has seen the earlier rows, so they can no longer be held out.
        return fitted.head(earlier.head.stack, keep_stack=True), examples.held_out
    features = (fitted if untuned is None else regression(untuned)).held_out_features()
    stack = _fit_stack(features, targets)
    chances = sigmoid(features @ stack)
    own = np.where(targets > 0, chances, 1 - chances).prod(1).tolist()
    answers = map(tuple, label_space.decide(chances))
    judged = map(HeldOutPrediction, answers, label_space.confidences(chances).tolist(), own)
    by_row = dict(zip(distinct.tolist(), judged, strict=True))
    return fitted.head(stack, untuned is not None), tuple(by_row[row] for row in copies.tolist())


class _Regression:
    """Ridge regression, with an intercept, of the labels and of the cosines to their names.

    Args:
        points: [N, D] with their `targets` [N, C] and `weights` [N].
        names: [M, D] with their `name_labels` [M].
    """

    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        names: np.ndarray,
        name_labels: np.ndarray,
        parts: Sequence[Part],
    ) -> None:
        self.targets, self.centre = targets, weights @ points / weights.sum()
        self.scales, total = np.zeros_like(self.centre), sum(_PART_WEIGHTS[p.role] for p in parts)
        for columns, role in parts:
            spread = np.square((points - self.centre)[:, columns]).sum(1).mean() + 1e-12
            self.scales[columns] = np.sqrt(_PART_WEIGHTS[role] / total / spread)
        features = (points - self.centre) * self.scales
        if len(names):
            names = names - (names.mean(0) if len(set(name_labels)) > 1 else self.centre)
        self.names = unit_length(class_sums(names * self.scales, name_labels, targets.shape[1])).T
        self.outputs = np.hstack([targets, features @ self.names])
        self.means = weights @ self.outputs / weights.sum()
        scatter = (features.T * weights) @ features + _PENALTY * np.eye(features.shape[1])
        solved = np.linalg.solve(scatter, features.T * weights)
        self.coefficients = solved @ (self.outputs - self.means)
        self.errors = self.outputs - self.means - features @ self.coefficients
        self.leverage = (features * solved.T).sum(1) + weights / weights.sum()

    def held_out_features(self) -> np.ndarray:
        """[N, C, 5] the stack's inputs for each row, with that row left out of the regression."""
        errors = self.errors / (1 - self.leverage[:, None]).clip(min=1e-6)
        label_errors, by_name = np.split(errors, 2, axis=1)
        regressed, rarity = self.targets - label_errors, _rarity(self.targets.sum(0) - self.targets)
        return np.stack([regressed, by_name, rarity, regressed * rarity, np.ones_like(rarity)], -1)

    def head(self, stack: np.ndarray, keep_stack: bool) -> LinearHead:
        """Fold the regression and the stack, both linear in the embedding, into one linear head."""
        of_labels, of_names = np.split(self.coefficients, 2, axis=1)
        label_means, name_means = np.split(self.means, 2)
        rarity = _rarity(self.targets.sum(0))
        slopes = stack[0] + stack[3] * rarity
        weights = self.scales[:, None] * (of_labels * slopes + stack[1] * (self.names - of_names))
        biases = slopes * label_means - stack[1] * name_means + stack[2] * rarity + stack[4]
        biases = biases - self.centre @ weights
        return LinearHead(
            weights.astype(np.float32), biases.astype(np.float32), stack if keep_stack else None
        )


def _rarity(counts: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(counts + 2)


def _fit_stack(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The stack's weights [5], by logistic regression with an L2 pull towards `_USUAL_STACK`."""
    step = 1 + targets.size // _MOST_PAIRS
    inputs, truths = features[::step].reshape(-1, len(_USUAL_STACK)), targets[::step].ravel()

    def loss(stack: np.ndarray) -> tuple[float, np.ndarray]:
        logits, distance = inputs @ stack, stack - _USUAL_STACK
        value = (np.logaddexp(0, logits) - truths * logits).sum()
        gradient = inputs.T @ (sigmoid(logits) - truths) + _PULL_TO_USUAL * distance
        return value + _PULL_TO_USUAL * distance @ distance / 2, gradient

    return minimize(loss, _USUAL_STACK, jac=True, method="L-BFGS-B").x
