"""Fitting a model's temperature and its share of "none" to labelled traffic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metacl.errors import InputError
from metacl.labels import Labels
from metacl.numerics import log_odds, sigmoid
from metacl.prediction import Examples, Predictor

_MOST_ROWS = 2000
_TEMPERATURE_FACTORS = np.geomspace(1 / 8, 8, 43)
_NONE_SHIFTS = np.linspace(-10, 10, 401)


def corrected(model: Predictor, traffic: Examples) -> Predictor:
    """The model with the likeliest temperature for these rows, and their share of "none".

    Both are fitted to the model's own probabilities, so a long text counts as it is really read.
    """
    space, known = model.label_space, set(model.label_space.classes)
    rows = [
        row
        for row, labels in enumerate(traffic.labels)
        if known.issuperset(labels) and (labels or space.accepts_none)
    ]
    if not any(traffic.labels[row] for row in rows):
        raise InputError("no row has one of the model's classes; check the label column")
    fitted = traffic.take(rows[:: 1 + len(rows) // _MOST_ROWS])
    model, probabilities = _tempered(
        model, model.classify(fitted.texts).probabilities, fitted.labels
    )
    if not space.allow_none:
        return model

    share = (fitted.labels.count(()) + 0.5) / (len(fitted) + 1)
    odds = log_odds(probabilities[:, -1])
    shift = min(_NONE_SHIFTS, key=lambda shift: abs(sigmoid(odds + shift).mean() - share))
    # The setting outlives the promise, so an edit keeps the share.
    settings = {**model.settings, "none_share": share}
    return replace(_with_none_shifted(model, shift), settings=settings)


def _tempered(
    model: Predictor, probabilities: np.ndarray, truths: Sequence[Labels]
) -> tuple[Predictor, np.ndarray]:
    """The model with the likeliest temperature, and what the probabilities [N, outcomes] become."""
    space, before = model.label_space, model.calibration
    # A head for "none" has its own column, which the temperature does not change.
    shares, none = np.hsplit(probabilities, [len(model.classes) - bool(model.none_head)])
    scores = space.logits(shares) - (0 if before.biases is None else before.biases)

    def with_factor(factor: float) -> np.ndarray:
        shares = space.probabilities(replace(before, temperature=factor).logits(scores))
        return np.hstack([shares * (1 - none), none]) if model.none_head else shares

    def loss(factor: float) -> float:
        chances = space.chances_of(with_factor(factor), truths)
        # The first term keeps the temperature in place where the rows say little, as when all are
        # right.
        return np.log(factor) ** 2 - np.log(chances + 1e-300).sum()

    factor = min(_TEMPERATURE_FACTORS, key=loss)
    calibration = replace(before, temperature=before.temperature * factor)
    return replace(model, calibration=calibration), with_factor(factor)


def _with_none_shifted(model: Predictor, shift: float) -> Predictor:
    if model.none_head:
        return replace(model, none_head=model.none_head.shifted(shift))
    # A distilled model's head has a column for it.
    biases = shift * (np.arange(len(model.classes)) == len(model.label_space))
    before = 0 if model.calibration.biases is None else model.calibration.biases
    return replace(model, calibration=replace(model.calibration, biases=before + biases))
