"""Fitting the head and its calibration to the examples' embeddings."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from metacl.classifier.blending import fit_blend
from metacl.classifier.calibration import blend, temperature_for
from metacl.classifier.embedding import TorchEmbedder
from metacl.learners.gate import Gate, parts_of
from metacl.prediction import (
    BlendHead,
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

Head = PrototypeHead  # its name in release 0.1


def build_predictor(
    embedder: TorchEmbedder,
    label_space: LabelSpace,
    examples: Examples,
    evidence: Examples,
    untuned: np.ndarray | None = None,
    earlier: Predictor | None = None,
    gate: Gate | None = None,
) -> Predictor:
    """Fit the head, the calibrator and the held-out predictions. `fit` and `add` both end here.

    Args:
        evidence: the classes' names and descriptions, which count as further examples.
        untuned: [examples + evidence, D] the embeddings before fine-tuning, if there was any.
        earlier: the predictor that these examples are a change of. It decides the kind of head.
            Its encoder may have been tuned on its own examples, so only the others are judged.
        gate: sets up the blend head. Without one, or an earlier blend head, the head is prototypes.
    """
    head: BlendHead | PrototypeHead
    if gate is not None or (earlier and isinstance(earlier.head, BlendHead)):
        parts = parts_of(embedder.encoder)
        head, calibrator, held_out = fit_blend(
            label_space, examples, evidence, parts, gate, untuned, earlier
        )
    else:
        head, calibrator, held_out = _fit_prototypes(
            label_space, examples, evidence, untuned, earlier
        )
    examples = replace(examples, held_out=held_out)
    return Predictor(label_space, embedder, head, calibrator, examples, evidence)


def _fit_prototypes(
    label_space: LabelSpace,
    examples: Examples,
    evidence: Examples,
    untuned: np.ndarray | None,
    earlier: Predictor | None,
) -> tuple[PrototypeHead, Temperature, tuple[HeldOutPrediction | None, ...]]:
    embeddings = np.concatenate([examples.embeddings, evidence.embeddings])
    untuned = embeddings if untuned is None else untuned
    class_ids = label_space.columns(examples.labels + evidence.labels)
    first_new_id = earlier.require_examples("adding").next_id if earlier else 0
    known = sum(row_id < first_new_id for row_id in examples.ids)
    new_rows = range(known, len(examples))

    temperature = calibrate(untuned, embeddings, class_ids, new_rows)
    if earlier and isinstance(earlier.calibrator, Temperature):
        temperature = blend((earlier.calibrator.temperature, temperature), (known, len(new_rows)))
    held_out = examples.held_out[:known] + tuple(
        each and HeldOutPrediction(label_space.classes[each.class_id], *each[1:])
        for each in second_opinions(untuned, class_ids, new_rows)
    )
    return PrototypeHead.fit(embeddings, class_ids), Temperature(temperature), held_out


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
    found = math.sqrt(
        math.prod(temperature_for(s, accuracy, _TEMPERATURES) for s in (before, after))
    )
    return blend((found, USUAL_TEMPERATURE), (len(rows), _USUAL_COUNTS_AS_ROWS))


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
