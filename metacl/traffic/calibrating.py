"""Correcting a model's confidences on labelled traffic, and finding a threshold to keep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metacl.errors import InputError, warn
from metacl.labels import TextRow
from metacl.labels.values import as_rows, labelled_only
from metacl.numerics import log_odds, sigmoid
from metacl.prediction import Examples, Predictor
from metacl.prediction.exported import OnnxEmbedder
from metacl.prediction.promises import Promise, TrafficSample
from metacl.text import comparable
from metacl.traffic.risk_control import answers_needed, fewest_answers, lowest_threshold

_MOST_FITTED_ROWS = 2000
_TEMPERATURE_FACTORS = np.geomspace(1 / 4, 4, 29)
_NONE_SHIFTS = np.linspace(-10, 10, 401)


def calibrate(
    model: Predictor, texts: Any, labels: Any, precision: float = 0.95, confidence: float = 0.9
) -> Predictor:
    """A copy of the model that abstains where it must to keep a precision.

    Args:
        texts: a random sample of real traffic, with its `labels`.
        precision: the share of the answers that name a class and are to be right.
        confidence: the probability, over such samples, that the promise holds.
    """
    return calibrate_rows(model, as_rows(model.label_space, texts, labels), precision, confidence)


def calibrate_rows(
    model: Predictor, rows: Sequence[TextRow], precision: float = 0.95, confidence: float = 0.9
) -> Predictor:
    """`calibrate`, for rows that are parsed already."""
    if not (0 <= precision < 1 and 0 < confidence < 1):
        raise InputError("the precision must be from 0 to under 1, and the confidence between them")
    if isinstance(model.embedder, OnnxEmbedder):
        raise InputError("this is an export; calibrate the fitted model, and export it again")
    traffic = _unseen(model, rows)
    fewest = fewest_answers(precision, confidence)
    promised = f"{precision:.1%} precision with {confidence:.0%} confidence"
    if len(traffic) < fewest:
        raise InputError(
            f"{promised} needs {fewest:,} labelled rows even if all are answered rightly, so at "
            f"least {fewest - len(traffic):,} more"
        )

    model = _corrected(replace(model, threshold=0.0), traffic)
    decisions, samples = [], []
    for prediction in model.stream(traffic.texts):
        decisions += prediction.decisions()
        samples.append(TrafficSample.of(prediction))
    sample = TrafficSample.joined(samples)
    has_class = np.array(list(map(bool, decisions)))
    is_right = np.array([a == b for a, b in zip(decisions, traffic.labels, strict=True)])
    answers = sample.confidences[has_class], is_right[has_class]
    threshold = lowest_threshold(*answers, precision, confidence) if precision else 0.0
    if threshold is None:
        needed = answers_needed(*answers, precision, confidence)
        if needed is None:
            raise InputError(
                f"even the model's surest answers do not reach {precision:.1%} precision on these "
                "rows; add examples, or ask for a lower --precision"
            )
        more = round(len(traffic) * needed / max(1, has_class.sum())) - len(traffic)
        raise InputError(f"these rows are too few to show {promised}; it needs about {more:,} more")
    coverage = float((has_class & (sample.confidences >= threshold)).mean())
    promise = Promise(precision, confidence, len(traffic), coverage)
    return replace(model, threshold=threshold, promise=promise, traffic=sample)


def _unseen(model: Predictor, rows: Sequence[TextRow]) -> Examples:
    """The labelled rows that the model was not trained on. Only those show its precision."""
    labelled = model.label_space.own_rows(labelled_only(rows))
    trained = set(map(comparable, model.examples.texts)) if model.examples else set()
    unseen = [row for row in labelled if comparable(row.text) not in trained]
    if len(unseen) < len(labelled):
        warn(f"left out {len(labelled) - len(unseen):,} row(s) that the model was trained on")
    return Examples.from_rows(unseen)


def _corrected(model: Predictor, traffic: Examples) -> Predictor:
    """The model with the likeliest temperature for these rows, and their share of "none"."""
    space, known = model.label_space, set(model.label_space.classes)
    rows = [
        row
        for row, labels in enumerate(traffic.labels)
        if known.issuperset(labels) and (labels or space.accepts_none)
    ]
    if not rows:
        raise InputError("no row has one of the model's classes; check the label column")
    fitted = traffic.take(rows[:: 1 + len(rows) // _MOST_FITTED_ROWS])
    embeddings = model.chunking.embed(fitted.texts, model.embedder).vectors
    scores = model.head.scores(embeddings)

    def with_factor(factor: float) -> Predictor:
        before = model.calibration
        return replace(model, calibration=replace(before, temperature=before.temperature * factor))

    def loss(factor: float) -> float:
        probabilities = with_factor(factor).probabilities(embeddings, scores)
        # The last term keeps the temperature in place where the rows say little, as when all are
        # right.
        return np.log(factor) ** 2 - np.log(space.chances_of(probabilities, fitted.labels)).sum()

    with np.errstate(divide="ignore"):
        model = with_factor(min(_TEMPERATURE_FACTORS, key=loss))
    if not space.allow_none:
        return model
    share = (fitted.labels.count(()) + 0.5) / (len(fitted) + 1)
    odds = log_odds(model.probabilities(embeddings, scores)[:, -1])
    shift = min(_NONE_SHIFTS, key=lambda shift: abs(sigmoid(odds + shift).mean() - share))
    # The setting outlives the promise, so an edit keeps the share.
    settings = {**model.settings, "none_share": share}
    return replace(_with_none_shifted(model, shift), settings=settings)


def _with_none_shifted(model: Predictor, shift: float) -> Predictor:
    if model.none_head:
        return replace(model, none_head=model.none_head.shifted(shift))
    # A distilled model's head has a column for it.
    biases = shift * (np.arange(len(model.classes)) == len(model.label_space))
    before = 0 if model.calibration.biases is None else model.calibration.biases
    return replace(model, calibration=replace(model.calibration, biases=before + biases))
