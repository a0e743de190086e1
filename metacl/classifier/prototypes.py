"""Fitting the prototypes head, which scores a text by its cosines to class prototypes."""

import math
from typing import NamedTuple

import numpy as np

from metacl.classifier.calibration import blend, temperature_for
from metacl.prediction import (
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
_TEMPERATURES = 2e-3, 0.5
_MOST_CALIBRATION_ROWS = 4000
_ROWS_AT_A_TIME = 2000
_WHITENING_FOLDS = 10


def fit_prototypes(
    label_space: LabelSpace,
    examples: Examples,
    evidence: Examples,
    untuned: np.ndarray | None,
    earlier: Predictor | None,
) -> tuple[PrototypeHead, Temperature, tuple[HeldOutPrediction | None, ...]]:
    """The head, its calibrator and each example's held-out prediction. See `build_predictor`."""
    copies = examples.first_copies.tolist()
    distinct = sorted(set(copies))
    kept = [*distinct, *range(len(examples), len(examples) + len(evidence))]
    embeddings = np.concatenate([examples.embeddings, evidence.embeddings])[kept]
    untuned = embeddings if untuned is None else untuned[kept]
    class_ids = label_space.columns(examples.labels + evidence.labels)[kept]
    first_new_id = earlier.require_examples("adding").next_id if earlier else 0
    known = sum(examples.ids[row] < first_new_id for row in distinct)
    new_rows = range(known, len(distinct))

    temperature = calibrate(untuned, embeddings, class_ids, new_rows)
    if earlier and isinstance(earlier.calibrator, Temperature) and known:
        temperature = blend((earlier.calibrator.temperature, temperature), (known, len(new_rows)))
    judged = [examples.held_out[row] for row in distinct[:known]] + [
        each and HeldOutPrediction(label_space.classes[each.class_id], *each[1:])
        for each in second_opinions(untuned, class_ids, new_rows)
    ]
    by_row = dict(zip(distinct, judged, strict=True))
    held_out = tuple(by_row[first] for first in copies)
    return PrototypeHead.fit(embeddings, class_ids), Temperature(temperature), held_out


def calibrate(
    untuned: np.ndarray, tuned: np.ndarray, class_ids: np.ndarray, examples: range
) -> float:
    """The softmax temperature, from the embeddings [N, D] before and after fine-tuning.

    Fine-tuning has seen every row, so only the untuned embeddings give an unbiased accuracy. The
    softmax temperature at which confidence equals that accuracy is too low on the untuned
    embeddings and too high on the tuned ones, whose classes have been pulled apart. The result is
    the geometric mean of the two. Only the rows in `examples` are scored. With few of them, the
    result stays near `USUAL_TEMPERATURE`.
    """
    class_ids, rows = np.asarray(class_ids), np.arange(examples.start, examples.stop)
    sizes = np.bincount(class_ids)
    rows = rows[sizes[class_ids[rows]] > 1]
    if not len(rows):
        return USUAL_TEMPERATURE
    # Each class counts the same, so that one large class cannot set the confidence of the rest.
    weights = (np.exp(np.log(sizes).mean()) / sizes[class_ids[rows]]).clip(max=1)
    count, step = float(weights.sum()), math.ceil(len(rows) / _MOST_CALIBRATION_ROWS)
    rows, weights = rows[::step], weights[::step]
    before, after = (_held_out_scores(points, class_ids, rows) for points in (untuned, tuned))
    accuracy = float(np.average(before.argmax(1) == class_ids[rows], weights=weights))
    accuracy = (accuracy * count + 1) / (count + 2)
    found = math.sqrt(
        math.prod(temperature_for(s, accuracy, _TEMPERATURES, weights) for s in (before, after))
    )
    return blend((found, USUAL_TEMPERATURE), (count, _USUAL_COUNTS_AS_ROWS))


class SecondOpinion(NamedTuple):
    """A `HeldOutPrediction` that has a class index in place of a label."""

    class_id: int
    confidence: float
    own_label_probability: float


def second_opinions(
    embeddings: np.ndarray, class_ids: np.ndarray, rows: range
) -> list[SecondOpinion | None]:
    """Leave-one-out predictions for `rows`; None for a row that is its class's only example.

    The encoder must not have been tuned on these rows.
    """
    class_ids = np.asarray(class_ids)
    has_other_examples = np.bincount(class_ids) > 1
    temperature = calibrate(embeddings, embeddings, class_ids, rows)
    opinions: list[SecondOpinion | None] = []
    for start in range(0, len(rows), _ROWS_AT_A_TIME):
        part = np.array(rows[start : start + _ROWS_AT_A_TIME])
        probabilities = softmax(_held_out_scores(embeddings, class_ids, part) / temperature)
        for own, row in zip(class_ids[part], probabilities, strict=True):
            opinion = SecondOpinion(int(row.argmax()), float(row.max()), float(row[own]))
            opinions.append(opinion if has_other_examples[own] else None)
    return opinions


def _held_out_scores(embeddings: np.ndarray, class_ids: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Held-out scores [rows, C]. A whitening depends on all rows, so it is refitted per fold."""
    embeddings = np.asarray(embeddings)
    head = PrototypeHead.fit(embeddings, class_ids)
    scores = head.held_out_scores(embeddings, class_ids, rows)
    if head.whitening is not None:
        folds = np.empty(len(class_ids), dtype=int)
        folds[class_ids.argsort(kind="stable")] = np.arange(len(folds)) % _WHITENING_FOLDS
        folds[np.bincount(class_ids)[class_ids] == 1] = -1
        for fold in set(folds[rows].tolist()) - {-1}:
            others = PrototypeHead.fit(embeddings[folds != fold], class_ids[folds != fold])
            scores[folds[rows] == fold] = others.scores(embeddings[rows[folds[rows] == fold]])
    return scores
