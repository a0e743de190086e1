"""Fitting the default head: a `Gate` configures a `Blend`, which is saved as a `BlendHead`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from metacl.classifier.calibration import blend, temperature_for
from metacl.classifier.start import plain_gate
from metacl.learners.blend.blend import Blend, CentredSupport
from metacl.learners.blend.gate import Gate, Part, measure
from metacl.prediction import (
    BlendHead,
    Examples,
    HeldOutPrediction,
    LabelSpace,
    Predictor,
    Temperature,
)
from metacl.prediction.arrays import softmax

# Fine-tuning pulls texts towards their prototypes. After it, the ridge regression keeps only this
# share of its weight, and the prototypes get the rest.
_REGRESSION_SHARE_ONCE_TUNED = 0.35
# The gate's confidence was learned across tasks. In calibration, it is a prior that is worth this
# many held-out rows.
_GATE_COUNTS_AS_ROWS = 200
_TEMPERATURES = 0.2, 5.0
_MOST_CALIBRATION_ROWS = 4000
_SCORES_AT_A_TIME = 2**22


@torch.no_grad()
def fit_blend(
    label_space: LabelSpace,
    examples: Examples,
    evidence: Examples,
    parts: Sequence[Part],
    gate: Gate | None,
    untuned: np.ndarray | None,
    earlier: Predictor | None,
) -> tuple[BlendHead, Temperature, tuple[HeldOutPrediction | None, ...]]:
    """The head, its calibrator and each example's held-out prediction. See `build_predictor`.

    Fine-tuning has seen the examples, so they look better separated than new texts will. The gate
    and the calibration therefore use the embeddings from before fine-tuning.
    """
    old = earlier.head if earlier and isinstance(earlier.head, BlendHead) else None
    if gate is None:
        gate = plain_gate()
        if old is not None:
            vector_to_parameters(torch.tensor(old.gate), gate.parameters())
    copies = examples.first_copies
    distinct = np.unique(copies)

    def centred(embeddings: np.ndarray) -> CentredSupport:
        points, names = torch.tensor(embeddings).tensor_split([len(examples)])
        labels, name_labels = (
            torch.from_numpy(label_space.columns(rows.labels)) for rows in (examples, evidence)
        )
        ways = len(label_space)
        weights = torch.from_numpy(examples.row_weights[distinct]) if examples.weights else None
        return CentredSupport.of(
            points[distinct], labels[distinct], names, name_labels, ways, weights
        )

    support = unseen = centred(np.concatenate([examples.embeddings, evidence.embeddings]))
    measures, inflation = measure(support, parts), None
    is_new = np.ones(len(examples), dtype=bool)
    if untuned is not None:
        unseen = centred(untuned)
        inflation = measures - measure(unseen, parts)
    elif earlier and old and old.inflation is not None:
        is_new = np.array(examples.ids) >= earlier.require_examples("adding").next_id
        inflation = torch.tensor(old.inflation) * (1 - float(is_new.sum()) / max(1, len(is_new)))
    if inflation is not None:
        measures = measures - inflation
    fitted = gate(support, parts, measures)

    judge = fitted if untuned is None else gate(unseen, parts, measures)
    has_others = support.labels[: support.count].bincount()[support.labels[: support.count]] > 1
    rows = torch.from_numpy(np.flatnonzero(has_others.numpy() & is_new[distinct]))
    temperature = _calibrate(judge, rows)
    if earlier and isinstance(earlier.calibrator, Temperature) and not is_new.all():
        counts = int((~is_new).sum()), int(is_new.sum())
        before = float(earlier.calibrator.unadapted or earlier.calibrator.temperature)
        temperature = blend((before, temperature), counts)
    predictions = _held_out(judge, rows, temperature, label_space)
    by_row = dict(zip(distinct[rows.numpy()].tolist(), predictions, strict=True))
    held_out = tuple(
        by_row.get(first) if new else kept
        for first, new, kept in zip(copies.tolist(), is_new, examples.held_out, strict=True)
    )

    if inflation is not None:
        moved = fitted.score_weights[0] * (1 - _REGRESSION_SHARE_ONCE_TUNED)
        # The prototypes' cosines spread about twice as widely as the regression's outputs.
        shift = moved * torch.tensor([-1, 0.5, 0])
        fitted = replace(fitted, score_weights=fitted.score_weights + shift)
    return _as_head(fitted, gate, inflation), Temperature(temperature), held_out


def _held_out_logits(fitted: Blend, rows: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield labels [n] and held-out logits [n, C] for these rows, a group at a time."""
    if len(rows):
        groups = rows.split(max(1, _SCORES_AT_A_TIME // max(fitted.support.ways, 4000)))
        labels = (fitted.support.labels[group] for group in groups)
        yield from zip(labels, fitted.held_out_logits(groups), strict=True)


def _calibrate(fitted: Blend, rows: Tensor) -> float:
    """The softmax temperature at which the mean held-out confidence equals the accuracy."""
    if not len(rows) or fitted.support.ways == 1:
        return 1.0
    # Each class counts the same, so that one large class cannot set the confidence of the rest.
    count = float(fitted.support.example_weights[rows].clamp(max=1).sum())
    rows = rows[:: math.ceil(len(rows) / _MOST_CALIBRATION_ROWS)]
    weights = fitted.support.example_weights[rows].numpy()
    labels, logits = map(torch.cat, zip(*_held_out_logits(fitted, rows), strict=True))
    accuracy = float(np.average((logits.argmax(1) == labels).numpy(), weights=weights))
    accuracy = (accuracy * count + 1) / (count + 2)
    found = temperature_for(logits.numpy(), accuracy, _TEMPERATURES, weights)
    return blend((found, 1.0), (count, _GATE_COUNTS_AS_ROWS))


def _held_out(
    fitted: Blend, rows: Tensor, temperature: float, label_space: LabelSpace
) -> list[HeldOutPrediction]:
    return [
        HeldOutPrediction(label_space.classes[row.argmax()], float(row.max()), float(row[own]))
        for labels, logits in _held_out_logits(fitted, rows)
        for own, row in zip(labels.tolist(), softmax(logits.numpy() / temperature), strict=True)
    ]


def _as_head(fitted: Blend, gate: Gate, inflation: Tensor | None) -> BlendHead:
    neighbours = fitted.neighbours
    return BlendHead(
        centre=fitted.support.centre.numpy(),
        column_scales=fitted.column_scales.numpy(),
        coefficients=fitted.coefficients.contiguous().numpy(),
        sums=fitted.sums.numpy(),
        score_weights=fitted.score_weights.numpy(),
        gate=parameters_to_vector(gate.parameters()).numpy(),
        examples=None if neighbours is None else neighbours.numpy(),
        example_classes=None if neighbours is None else fitted.support.labels.numpy(),
        inflation=None if inflation is None else inflation.numpy(),
    )
