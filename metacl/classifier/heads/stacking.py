"""Fitting the head for several labels a row.

Each label has two scores: a ridge regression on the examples, and the part of a text's cosine to
the label's name that such a regression does not explain. They are stacked (Wolpert, 1992): one
logistic regression, shared by all labels, turns them into log odds. It is fitted on each row's
held-out scores, so a rare label is calibrated by the others.
"""

import numpy as np
from scipy.optimize import minimize

from metacl.classifier.heads.embedded_task import EmbeddedTask, FittedHead
from metacl.learners.blend.gate import Role
from metacl.numerics import class_sums, ridge_influence, sigmoid, unit_length
from metacl.prediction.examples import held_out_predictions
from metacl.prediction.heads import LinearHead

# These were chosen on MixSNIPS, and on texts joined from the start's validation sources.
_PART_WEIGHTS = {Role.FIRST_ENCODER: 0.4, Role.OTHER_ENCODER: 0.4, Role.INNER_LAYER: 0.2}
_PENALTY = 0.3
# The prior stacking weights for: the regression's score, the name's score, the label's rarity, the
# regression's score times the rarity, and the intercept.
_USUAL_STACKING = np.array([12.0, 9.0, 4.0, 6.0, -8.0])
_PULL_TO_USUAL = 0.1
_MOST_PAIRS = 500_000


def fit_stacked(task: EmbeddedTask) -> FittedHead:
    examples, regression = task.examples, _Regression(task)
    earlier = getattr(task.earlier.head, "stacking_weights", None) if task.earlier else None
    if earlier is not None:
        # Fine-tuning has seen the earlier rows, so they can no longer be held out.
        kept = dict(zip(examples.ids, examples.held_out, strict=True))
        return FittedHead(regression.head(earlier, is_tuned=True), held_out=kept)

    features = (_Regression(task.untuned) if task.untuned else regression).held_out_features()
    stacking = _stacking_weights(features, regression.targets)
    distinct = examples.distinct_rows
    truths = [examples.labels[row] for row in distinct]
    predictions = held_out_predictions(task.label_space, sigmoid(features @ stacking), truths)
    by_row = dict(zip(distinct, predictions, strict=True))
    held_out = dict(zip(examples.ids, map(by_row.get, examples.first_copies), strict=True))
    return FittedHead(regression.head(stacking, task.untuned is not None), held_out=held_out)


class _Regression:
    """Ridge regression, with an intercept, of the labels and of the cosines to their names."""

    def __init__(self, task: EmbeddedTask) -> None:
        examples, parts = task.examples.take(task.examples.distinct_rows), task.parts
        points = examples.embeddings.astype(np.float64)
        weights = examples.row_weights.astype(np.float64)
        targets = task.label_space.indicators(examples.labels).astype(np.float64)
        names, name_labels = task.label_texts.embeddings, task.class_ids(task.label_texts)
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
        influence = ridge_influence(features, _PENALTY, weights)
        self.coefficients = influence.T @ (self.outputs - self.means)
        self.errors = self.outputs - self.means - features @ self.coefficients
        self.leverage = (features * influence).sum(1) + weights / weights.sum()

    def held_out_features(self) -> np.ndarray:
        """[N, C, 5] what is stacked for each row, with that row left out of the regression."""
        errors = self.errors / (1 - self.leverage[:, None]).clip(min=1e-6)
        label_errors, by_name = np.split(errors, 2, axis=1)
        regressed, rarity = self.targets - label_errors, _rarity(self.targets.sum(0) - self.targets)
        return np.stack([regressed, by_name, rarity, regressed * rarity, np.ones_like(rarity)], -1)

    def head(self, stacking: np.ndarray, is_tuned: bool) -> LinearHead:
        """Fold the regression and the stacking, both linear, into one linear head."""
        of_labels, of_names = np.split(self.coefficients, 2, axis=1)
        label_means, name_means = np.split(self.means, 2)
        rarity = _rarity(self.targets.sum(0))
        slopes = stacking[0] + stacking[3] * rarity
        unexplained = self.names - of_names
        weights = self.scales[:, None] * (of_labels * slopes + stacking[1] * unexplained)
        biases = slopes * label_means - stacking[1] * name_means
        biases = biases + stacking[2] * rarity + stacking[4]
        biases = biases - self.centre @ weights
        return LinearHead(
            weights.astype(np.float32), biases.astype(np.float32), stacking if is_tuned else None
        )


def _rarity(counts: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(counts + 2)


def _stacking_weights(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[5] by logistic regression with an L2 pull towards `_USUAL_STACKING`."""
    step = 1 + targets.size // _MOST_PAIRS
    inputs, truths = features[::step].reshape(-1, len(_USUAL_STACKING)), targets[::step].ravel()

    def loss(stacking: np.ndarray) -> tuple[float, np.ndarray]:
        logits, distance = inputs @ stacking, stacking - _USUAL_STACKING
        value = (np.logaddexp(0, logits) - truths * logits).sum()
        gradient = inputs.T @ (sigmoid(logits) - truths) + _PULL_TO_USUAL * distance
        return value + _PULL_TO_USUAL * distance @ distance / 2, gradient

    return minimize(loss, _USUAL_STACKING, jac=True, method="L-BFGS-B").x
