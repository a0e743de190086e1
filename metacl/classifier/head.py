"""Fitting the head and its calibration to the examples' embeddings."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from metacl.prediction import (
    Embedder,
    Examples,
    HeldOutPrediction,
    LabelSpace,
    Predictor,
    PrototypeHead,
    Temperature,
)
from metacl.prediction.arrays import softmax

USUAL_TEMPERATURE = 0.07
_USUAL_COUNTS_AS_ROWS = 10
_LOG_TEMPERATURES = math.log(2e-3), math.log(0.5)
_MOST_CALIBRATION_ROWS = 4000
_ROWS_AT_A_TIME = 2000

Head = PrototypeHead  # its name in release 0.1


def build_predictor(
    embedder: Embedder,
    label_space: LabelSpace,
    examples: Examples,
    evidence: Examples,
    untuned: np.ndarray | None = None,
    earlier: Predictor | None = None,
) -> Predictor:
    """Fit the head, the calibrator and the held-out predictions. `fit` and `add` both end here.

    Args:
        evidence: the classes' names and descriptions, which count as further examples.
        untuned: [examples + evidence, D] the embeddings before fine-tuning, if there was any.
        earlier: for `add`, the predictor whose examples are the first of `examples`. The encoder
            may have been tuned on those, so only the others are judged anew.
    """
    embeddings = np.concatenate([examples.embeddings, evidence.embeddings])
    untuned = embeddings if untuned is None else untuned
    class_ids = label_space.columns(examples.labels + evidence.labels)
    known = len(earlier.require_examples("adding")) if earlier else 0
    new_rows = range(known, len(examples))

    temperature = calibrate(untuned, embeddings, class_ids, new_rows)
    if earlier and isinstance(earlier.calibrator, Temperature):
        temperature = blend((earlier.calibrator.temperature, temperature), (known, len(new_rows)))
    held_out = examples.held_out[:known] + tuple(
        each and HeldOutPrediction(label_space.classes[each.class_id], *each[1:])
        for each in second_opinions(untuned, class_ids, new_rows)
    )
    return Predictor(
        label_space,
        embedder,
        PrototypeHead.fit(embeddings, class_ids),
        Temperature(temperature),
        replace(examples, held_out=held_out),
        evidence,
    )


def blend(temperatures: tuple[float, float], rows: tuple[int, int]) -> float:
    """The geometric mean of two temperatures, each weighed by the rows behind it."""
    return math.prod(t ** (n / sum(rows)) for t, n in zip(temperatures, rows, strict=True))


def calibrate(
    untuned: np.ndarray, tuned: np.ndarray, class_ids: np.ndarray, examples: range
) -> float:
    """The softmax temperature, from the embeddings [N, D] before and after fine-tuning.

    Fine-tuning has seen every row, so only the untuned embeddings tell an honest accuracy. The
    temperature at which confidence equals that accuracy is too low on the untuned embeddings and
    too high on the tuned ones, whose classes it has pulled apart; this is their geometric mean.
    Only the rows in `examples` are scored. A few of them move it little from the usual value.
    """
    class_ids, rows = np.asarray(class_ids), np.arange(examples.start, examples.stop)
    rows = rows[np.bincount(class_ids)[class_ids[rows]] > 1]
    if not len(rows):
        return USUAL_TEMPERATURE
    rows = rows[:: math.ceil(len(rows) / _MOST_CALIBRATION_ROWS)]
    before, after = (
        PrototypeHead.fit(points, class_ids).held_out_scores(points, class_ids, rows)
        for points in (untuned, tuned)
    )
    accuracy = (int((before.argmax(1) == class_ids[rows]).sum()) + 1) / (len(rows) + 2)
    found = math.sqrt(_temperature_for(before, accuracy) * _temperature_for(after, accuracy))
    return blend((found, USUAL_TEMPERATURE), (len(rows), _USUAL_COUNTS_AS_ROWS))


def _temperature_for(scores: np.ndarray, confidence: float) -> float:
    def excess(log_temperature: float) -> float:
        return float(softmax(scores / math.exp(log_temperature)).max(1).mean()) - confidence

    lowest, highest = _LOG_TEMPERATURES
    if excess(lowest) <= 0 or excess(highest) >= 0:
        return math.exp(lowest if excess(lowest) <= 0 else highest)
    return math.exp(brentq(excess, lowest, highest, xtol=1e-4))


class SecondOpinion(NamedTuple):
    """A `HeldOutPrediction` with its class as a column."""

    class_id: int
    confidence: float
    own_label_probability: float


def second_opinions(
    embeddings: np.ndarray, class_ids: np.ndarray, rows: range
) -> list[SecondOpinion | None]:
    """For embeddings that were not tuned on these rows. None for a class's only row."""
    class_ids = np.asarray(class_ids)
    head, has_other_examples = PrototypeHead.fit(embeddings, class_ids), np.bincount(class_ids) > 1
    temperature = calibrate(embeddings, embeddings, class_ids, rows)
    opinions: list[SecondOpinion | None] = []
    for start in range(0, len(rows), _ROWS_AT_A_TIME):
        part = np.array(rows[start : start + _ROWS_AT_A_TIME])
        probabilities = softmax(head.held_out_scores(embeddings, class_ids, part) / temperature)
        for own, row in zip(class_ids[part], probabilities, strict=True):
            opinion = SecondOpinion(int(row.argmax()), float(row.max()), float(row[own]))
            opinions.append(opinion if has_other_examples[own] else None)
    return opinions
