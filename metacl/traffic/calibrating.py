"""Correcting a model's confidences on labelled traffic, and finding a threshold to keep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metacl.errors import InputError
from metacl.labels import TextRow
from metacl.labels.values import as_rows, labelled_only
from metacl.prediction import Examples, Predictor
from metacl.prediction.embedders.exported import OnnxEmbedder
from metacl.prediction.promises import Promise, TrafficSample
from metacl.traffic.corrections import corrected
from metacl.traffic.risk_control import answers_needed, fewest_answers, lowest_threshold
from metacl.traffic.training_rows import unseen_positions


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
    promised = f"{100 * precision:g}% precision with {100 * confidence:g}% confidence"
    if len(traffic) < fewest:
        raise InputError(
            f"{promised} needs {fewest:,} labelled rows even if all are answered rightly, so at "
            f"least {fewest - len(traffic):,} more"
        )

    model = corrected(replace(model, threshold=0.0), traffic)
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
    kept = unseen_positions([row.text for row in labelled], model)
    return Examples.from_rows([labelled[position] for position in kept])
