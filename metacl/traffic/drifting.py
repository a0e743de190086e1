"""Whether new traffic differs from the traffic that a model was calibrated on."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from metacl.errors import InputError
from metacl.labels.values import as_texts
from metacl.prediction import Predictor
from metacl.prediction.promises import TrafficSample
from metacl.traffic.training_rows import unseen_positions

FALSE_ALARMS = 0.04
_PERMUTATIONS = 999


@dataclass(frozen=True)
class Drift:
    """The result of a permutation test on the answers, their confidence and their scores.

    Attributes:
        drifted: whether `p_value` is at most `FALSE_ALARMS`.
        confidence: the mean `before` and `now`.
        classes: those whose share of the answers has clearly moved, the furthest first: each
            `label` with its share `before` and `now`.
    """

    drifted: bool
    p_value: float
    rows: int
    calibration_rows: int
    confidence: dict[str, float]
    classes: list[dict[str, Any]]


def drift(model: Predictor, texts: Any) -> Drift:
    """Test whether these texts are like those that the model was calibrated on.

    If they are not, `metacl.labelling.new_topics` names the topics that are new in them.
    """
    before = calibration_traffic(model)
    texts = [text for text in as_texts(texts) if text.strip()]
    # `calibrate` left these out too.
    texts = [texts[position] for position in unseen_positions(texts, model)]
    if not texts:
        raise InputError("there are no new texts to look for drift in")
    now = TrafficSample.joined(list(map(TrafficSample.of, model.stream(texts))))
    p_value = _p_value(before, now)
    drifted = p_value <= FALSE_ALARMS
    return Drift(
        drifted,
        p_value,
        len(texts),
        len(before.outcomes),
        {"before": float(before.confidences.mean()), "now": float(now.confidences.mean())},
        _moved_classes(model, before, now) if drifted else [],
    )


def calibration_traffic(model: Predictor) -> TrafficSample:
    if model.traffic is None:
        raise InputError(
            "this model has no traffic to compare with; run `metacl calibrate` first, with "
            "--precision 0 if you want no threshold"
        )
    return model.traffic


def _p_value(before: TrafficSample, now: TrafficSample) -> float:
    """How often a random split of both samples' rows differs as much as the real one."""
    count, rng = len(before.outcomes), np.random.default_rng(0)
    outcomes = np.concatenate([before.outcomes, now.outcomes])
    expected = np.bincount(outcomes) * count / len(outcomes)
    ranks = [
        _centred_ranks(np.concatenate(pair))
        for pair in ((before.confidences, now.confidences), (before.best_scores, now.best_scores))
    ]

    def differences(rows: np.ndarray) -> list[float]:
        counts = np.bincount(outcomes[rows], minlength=len(expected))
        chi_square = (np.square(counts - expected) / expected.clip(min=1e-9)).sum()
        return [chi_square, *(abs(own[rows].mean()) for own in ranks)]

    splits = (rng.choice(len(outcomes), count, replace=False) for _ in range(_PERMUTATIONS))
    found = np.array([differences(np.arange(count)), *map(differences, splits)])
    # Each kind of difference is measured in its own standard deviations, and then they are added.
    excess = ((found - found.mean(0)) / found.std(0).clip(min=1e-9)).clip(min=0)
    totals = np.square(excess).sum(1)
    return float((totals >= totals[0]).mean())


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share a rank, or else copies of a text would tell the two samples apart."""
    _, places, copies = np.unique(values, return_inverse=True, return_counts=True)
    return (copies.cumsum() - copies / 2)[places] - len(values) / 2


def _moved_classes(
    model: Predictor, before: TrafficSample, now: TrafficSample
) -> list[dict[str, Any]]:
    ways, sizes = len(model.classes), np.array([len(before.outcomes), len(now.outcomes)])
    counts = np.stack([np.bincount(each.outcomes, minlength=ways) for each in (before, now)])
    shares, pooled = counts / sizes[:, None], counts.sum(0) / sizes.sum()
    errors = np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum()).clip(min=1e-9)
    moves = np.abs(shares[1] - shares[0]) / errors
    least = NormalDist().inv_cdf(0.995)
    return [
        {"label": model.classes[c], "before": float(shares[0, c]), "now": float(shares[1, c])}
        for c in np.argsort(-moves, kind="stable")
        if moves[c] > least
    ]
