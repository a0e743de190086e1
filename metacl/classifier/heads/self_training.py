"""Adapting a head to unlabelled texts, and estimating the class priors from them."""

from dataclasses import replace

import numpy as np

from metacl.classifier.heads.temperature import mean_confidence, temperature_for
from metacl.numerics import ridge_influence, softmax
from metacl.prediction import Calibration
from metacl.prediction.heads import BlendHead

# These were chosen on the start's validation sources and on the development data sets.
_ROUNDS, _SHARPNESS, _PENALTY, _STRENGTH, _USUAL_GAIN = 3, 2.0, 0.2, 1.3, 0.3
# With few unlabelled texts per class, the adaptation is mostly noise, so it is scaled down.
_HALF_TRUST_AT_ROWS_PER_CLASS = 3
_SHARE_ROUNDS, _SHARE_SMOOTHING = 30, 5


def adapted(
    head: BlendHead, calibration: Calibration, texts: np.ndarray, weights: np.ndarray, shots: float
) -> tuple[BlendHead, Calibration]:
    """Self-training: a ridge regression on the head's own soft labels is added to its scores.

    A class's name, or its few examples, are off-centre among the class's texts. The unlabelled
    texts show where the class really lies, and in which directions it varies. The correction is
    stronger with fewer examples. It is weaker with few classes, because two classes would split the
    texts along their largest variation, which is seldom what the classes mean.

    Args:
        texts: [U, D] the unlabelled texts' embeddings.
        weights: [U] each one's probability of belonging to some class.
        shots: the usual number of examples of a class.
    """
    scores, ways = head.scores(texts).astype(np.float64), len(head.sums)
    count = float(weights.sum())
    trust = (1 - 1 / ways) * count / (count + _HALF_TRUST_AT_ROWS_PER_CLASS * ways)
    features = head.features(texts).astype(np.float64)
    mean = weights @ features / count
    features -= mean
    spread = np.square(features).sum(1).mean()
    if min(spread, _spread(scores - scores.mean(0))) < 1e-9:
        return head, calibration
    # Some class names are close to every text. Subtracting each class's mean score removes that
    # bias.
    biases = -trust / (1 + shots) ** 2 * (weights @ scores / count)
    before = current = scores + biases
    strength = _STRENGTH * trust * (0.4 + 0.6 / (1 + shots)) * _spread(before)
    for _ in range(_ROUNDS):
        soft = softmax(_SHARPNESS * current / _spread(current)) * weights[:, None]
        balanced = soft / (soft.sum(0) + 2)
        row_weights = balanced.sum(1)
        influence = ridge_influence(features, _PENALTY * spread / ways, row_weights)
        change = influence.T @ (balanced / row_weights[:, None])
        change *= strength / max(_spread(features @ change), 1e-9)
        current = before + features @ change
    # Self-training inflates the confidence. So the softmax temperature is set to raise it only by
    # the gain that is typical of adaptation.
    confidence = mean_confidence(before / calibration.temperature, weights)
    confidence += _USUAL_GAIN * trust * (1 - confidence) / (1 + shots)
    temperature = temperature_for(current, confidence, (1e-2, 1e2), weights)
    new = replace(
        head,
        coefficients=(head.coefficients + change / head.score_weights[0]).astype(np.float32),
        biases=(biases - mean @ change).astype(np.float32),
    )
    return new, Calibration(temperature, unadapted=calibration.temperature)


def estimated_shares(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[C] the classes' shares among texts, by expectation-maximisation (Saerens et al., 2002).

    Args:
        probabilities: [U, C] by a model that takes the classes to be equally likely.
    """
    shares = np.ones(probabilities.shape[1])
    for _ in range(_SHARE_ROUNDS):
        posteriors = probabilities * shares
        counts = weights @ (posteriors / posteriors.sum(1, keepdims=True)) + _SHARE_SMOOTHING
        shares = counts / counts.sum()
    return shares


def _spread(scores: np.ndarray) -> float:
    """The root mean square deviation of scores [U, C] from each text's mean score."""
    return float(np.sqrt(scores.var(1).mean()))
