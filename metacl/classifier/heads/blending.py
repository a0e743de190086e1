"""Fitting the default head: a `Gate` configures a `Blend`, which is saved as a `BlendHead`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import gmean
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from metacl.classifier.heads.after_tuning import after_tuning
from metacl.classifier.heads.embedded_task import EmbeddedTask, FittedHead
from metacl.classifier.heads.priors import STRENGTH_OF_TUNING, USUAL_STRENGTH, matching_strength
from metacl.classifier.heads.self_training import adapted, estimated_shares
from metacl.classifier.heads.temperature import (
    TEMPERATURES,
    likeliest_temperature,
    mean_confidence,
    temperature_for,
    tuned_temperature,
)
from metacl.encoders.joined import members_of
from metacl.learners.blend.blend import Blend, CentredSupport
from metacl.learners.blend.gate import measure
from metacl.numerics import softmax
from metacl.prediction import Calibration, HeldOutPrediction, Predictor
from metacl.prediction.examples import held_out_predictions
from metacl.prediction.heads import BlendHead
from metacl.prediction.named_arrays import converted

_MOST_CALIBRATION_ROWS = 4000
_SCORES_AT_A_TIME = 2**22


@torch.no_grad()
def fit_blend(task: EmbeddedTask) -> FittedHead:
    """Fit the head to the examples that have a class, calibrate it, and adapt it."""
    task = task.take([row for row, labels in enumerate(task.examples.labels) if labels])
    support = _support(task)
    measures = measure(support, task.parts)
    shift = _tuning_shift(task, measures)
    if shift is None:
        blend = task.gate(support, task.parts, measures)
    else:
        measures = measures - shift
        tuned_columns = members_of(task.embedder.encoder)[0].size
        blend = after_tuning(task.gate(support, task.parts, measures), tuned_columns)
    gate = parameters_to_vector(task.gate.parameters())
    head = converted(replace(blend.head, gate=gate, tuning_shift=shift), np.ascontiguousarray)

    can_be_held_out = task.can_be_held_out
    class_ids = support.labels[: support.count].numpy()
    has_others = np.bincount(class_ids)[class_ids] > 1
    is_judged = has_others & can_be_held_out[task.examples.distinct_rows]
    rows = torch.from_numpy(np.flatnonzero(is_judged))
    untuned = task.gate(_support(task.untuned), task.parts, measures) if task.untuned else blend
    untuned_temperature, temperature = _temperatures(untuned, blend, rows)
    held_out = _held_out(task, untuned, rows, untuned_temperature)
    if task.earlier and not can_be_held_out.all():
        temperatures = _earlier_temperature(task.earlier, head), temperature
        counts = int((~can_be_held_out).sum()), int(can_be_held_out.sum())
        temperature = gmean(temperatures, weights=counts)
    strength = None
    if task.settings["class_shares"] == "training":
        strength = _prior_strength(task, untuned, rows, untuned_temperature)
    return FittedHead(*_with_priors(task, head, Calibration(temperature), strength), held_out)


def _support(task: EmbeddedTask) -> CentredSupport:
    examples, names = task.examples.take(task.examples.distinct_rows), task.label_texts
    return CentredSupport.of(
        torch.tensor(examples.embeddings),
        torch.from_numpy(task.class_ids(examples)),
        torch.tensor(names.embeddings),
        torch.from_numpy(task.class_ids(names)),
        len(task.label_space),
        torch.from_numpy(examples.row_weights) if examples.weights else None,
    )


def _tuning_shift(task: EmbeddedTask, measures: Tensor) -> Tensor | None:
    """How much fine-tuning has raised the gate's `measures`; None if there was none.

    The examples that it saw look better separated than new texts will, and the gate must not be
    misled by that.
    """
    if task.untuned:
        return measures - measure(_support(task.untuned), task.parts)
    if not (task.earlier and task.is_tuned):
        return None
    earlier_shift = getattr(task.earlier.head, "tuning_shift", np.zeros_like(measures.numpy()))
    tuned_share = 1 - task.can_be_held_out.sum() / max(1, len(task.examples))
    return torch.tensor(earlier_shift) * float(tuned_share)


def _groups(blend: Blend, rows: Tensor) -> Sequence[Tensor]:
    """The rows in groups whose held-out scores take little memory."""
    size = max(1, _SCORES_AT_A_TIME // max(blend.support.ways, 4000))
    return rows.split(size) if len(rows) else ()


def _held_out_logits(blend: Blend, rows: Tensor) -> np.ndarray:
    return torch.cat([blend.held_out_logits(group) for group in _groups(blend, rows)]).numpy()


def _temperatures(untuned: Blend, tuned: Blend, rows: Tensor) -> tuple[float, float]:
    """The softmax temperatures of the blends before and after fine-tuning, which may be one."""
    support = untuned.support
    if not len(rows) or support.ways == 1:
        return 1.0, 1.0
    # A large class's rows count for less, so that it cannot set the confidence of the rest. A small
    # class's count for no more, since they are no better evidence.
    step = math.ceil(len(rows) / _MOST_CALIBRATION_ROWS)
    rows = rows[::step]
    weights = step * support.example_weights[rows].clamp(max=1).numpy()
    logits = _held_out_logits(untuned, rows)
    temperature = likeliest_temperature(logits, support.labels[rows].numpy(), weights)
    if tuned is untuned:
        return temperature, temperature
    tuned_logits = _held_out_logits(tuned, rows)
    return temperature, tuned_temperature(temperature, logits, tuned_logits, weights)


def _earlier_temperature(earlier: Predictor, head: BlendHead) -> float:
    """The temperature at which `head` is as confident as the model that is being edited."""
    if isinstance(earlier.head, BlendHead):
        return float(earlier.calibration.unadapted or earlier.calibration.temperature)
    # Another kind of head has its scores on another scale.
    embeddings = earlier.require_examples("editing").embeddings[:_MOST_CALIBRATION_ROWS]
    confidence = mean_confidence(earlier.calibration.logits(earlier.head.scores(embeddings)))
    return temperature_for(head.scores(embeddings), confidence, TEMPERATURES)


def _held_out(
    task: EmbeddedTask, blend: Blend, rows: Tensor, temperature: float
) -> dict[int, HeldOutPrediction | None]:
    """By row id. `rows` are positions among the distinct examples; copies share a prediction."""
    space, examples, predictions = task.label_space, task.examples, []
    for group in _groups(blend, rows):
        truths = [(space.classes[column],) for column in blend.support.labels[group].tolist()]
        probabilities = softmax(blend.held_out_logits(group).numpy() / temperature)
        predictions += held_out_predictions(space, probabilities, truths)
    by_row = dict(zip(np.take(examples.distinct_rows, rows.numpy()), predictions, strict=True))
    columns = examples.ids, examples.first_copies, task.can_be_held_out, examples.held_out
    return {
        row_id: by_row.get(first) if is_held_out else earlier
        for row_id, first, is_held_out, earlier in zip(*columns, strict=True)
    }


def _training_shares(task: EmbeddedTask) -> np.ndarray:
    """[C] each class's share of the distinct rows' weight, with one more row for each."""
    examples = task.examples.take(task.examples.distinct_rows)
    totals = 1 + np.bincount(task.class_ids(examples), examples.row_weights, len(task.label_space))
    return totals / totals.sum()


def _prior_strength(task: EmbeddedTask, untuned: Blend, rows: Tensor, temperature: float) -> float:
    """The power of the training shares at which each class is predicted as often as it occurs."""
    if task.earlier and task.is_tuned:
        return float(task.earlier.calibration.prior_strength or 0)
    strength = USUAL_STRENGTH
    if len(rows):
        rows = rows[:: math.ceil(len(rows) / _MOST_CALIBRATION_ROWS)]
        logits = _held_out_logits(untuned, rows) / temperature
        class_ids = untuned.support.labels[rows].numpy()
        weights = task.examples.row_weights[task.examples.distinct_rows][rows.numpy()]
        strength = matching_strength(logits, class_ids, weights, np.log(_training_shares(task)))
    return strength - STRENGTH_OF_TUNING if task.is_tuned else strength


def _with_priors(
    task: EmbeddedTask, head: BlendHead, calibration: Calibration, strength: float | None
) -> tuple[BlendHead, Calibration]:
    """Adapt the head to the unlabelled texts, and set the class priors by `class_shares`."""
    examples, ways = task.examples.take(task.examples.distinct_rows), len(task.label_space)
    class_ids = task.class_ids(examples)
    sizes = np.bincount(class_ids, minlength=ways)
    totals = np.bincount(class_ids, examples.row_weights, minlength=ways)
    shares = np.where(sizes > 0, totals / sizes.clip(min=1), 1)  # each class's mean weight
    if strength is not None:
        shares = _training_shares(task) ** strength
    if task.unlabelled and ways > 1:
        texts, weights = task.unlabelled.embeddings, task.unlabelled.row_weights.astype(np.float64)
        head, calibration = adapted(head, calibration, texts, weights, float(np.median(sizes)))
        if task.settings["class_shares"] == "unlabelled":
            shares = estimated_shares(softmax(calibration.logits(head.scores(texts))), weights)
    if np.ptp(shares) > 1e-6:
        calibration = replace(calibration, biases=np.log(shares / shares.sum()))
    return head, replace(calibration, prior_strength=strength)
