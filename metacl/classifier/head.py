"""Fitting the head and its calibration to the examples' embeddings."""

from dataclasses import replace

import numpy as np

from metacl.classifier.blending import fit_blend
from metacl.classifier.multi_label import fit_multi_label
from metacl.classifier.none import background_texts, fit_none_head
from metacl.classifier.prototypes import (
    USUAL_TEMPERATURE,
    SecondOpinion,
    calibrate,
    fit_prototypes,
    second_opinions,
)
from metacl.classifier.unlabelled import adapted, estimated_shares
from metacl.encoders.embedder import TorchEmbedder
from metacl.learners.blend.gate import Gate, parts_of
from metacl.prediction import (
    BlendHead,
    Examples,
    LabelSpace,
    Predictor,
    PrototypeHead,
    Sigmoid,
    Temperature,
)
from metacl.prediction.examples import class_means

# All of these but `build_predictor` are exported for compatibility with release 0.1.
__all__ = [
    "USUAL_TEMPERATURE",
    "Head",
    "SecondOpinion",
    "build_predictor",
    "calibrate",
    "second_opinions",
]
Head = PrototypeHead


def build_predictor(
    embedder: TorchEmbedder,
    label_space: LabelSpace,
    examples: Examples,
    evidence: Examples,
    untuned: np.ndarray | None = None,
    earlier: Predictor | None = None,
    gate: Gate | None = None,
    unlabelled: Examples | None = None,
    class_shares: str = "equal",
) -> Predictor:
    """Fit the head and the calibrator, and predict each example held out, for `fit` and `add`.

    Args:
        evidence: the classes' names and descriptions, which count as further examples.
        untuned: [examples + evidence, D] the embeddings before fine-tuning, if there was any.
        earlier: the predictor that is being edited, which decides the kind of head. Its encoder may
            have been tuned on its examples, so only new ones get held-out predictions.
        gate: sets up the blend head. Without one, or an earlier blend head, the head is prototypes.
        unlabelled: texts for a blend head to adapt to.
        class_shares: `equal`, `training` or `unlabelled`.
    """
    parts = parts_of(embedder.encoder)
    if label_space.multi_label:
        linear, held_out = fit_multi_label(label_space, examples, evidence, parts, untuned, earlier)
        examples = replace(examples, held_out=held_out)
        return Predictor(label_space, embedder, linear, Sigmoid(), examples, evidence)

    rows = [row for row, label in enumerate(examples.labels) if label is not None]
    classed = examples.take(rows)
    if untuned is not None:
        untuned = np.concatenate([untuned[rows], untuned[len(examples) :]])
    head: BlendHead | PrototypeHead
    if gate is not None or (earlier and isinstance(earlier.head, BlendHead)):
        head, calibrator, held_out = fit_blend(
            label_space, classed, evidence, parts, gate, untuned, earlier
        )
        is_tuned = head.inflation is not None
    else:
        head, calibrator, held_out = fit_prototypes(
            label_space, classed, evidence, untuned, earlier
        )
        is_tuned = untuned is not None or bool(earlier and _had_steps(earlier))
    examples = replace(
        examples,
        held_out=tuple(map(dict(zip(rows, held_out, strict=True)).get, range(len(examples)))),
    )
    predictor = Predictor(label_space, embedder, head, calibrator, examples, evidence)
    predictor = replace(predictor, class_means=class_means(label_space, examples, evidence))
    if label_space.allow_none:
        background = embedder.embed(background_texts()).vectors
        none_head = fit_none_head(label_space, examples, evidence, background, parts, is_tuned)
        predictor = replace(predictor, none_head=none_head)
    return _with_shares(replace(predictor, unlabelled=unlabelled), classed, class_shares)


def _had_steps(predictor: Predictor) -> bool:
    steps = predictor.settings.get("steps")
    return predictor.settings["preset"] != "instant" if steps is None else steps > 0


def _with_shares(predictor: Predictor, examples: Examples, class_shares: str) -> Predictor:
    """Adapt the predictor to its unlabelled texts, and set the class priors by `class_shares`."""
    head, calibrator, space = predictor.head, predictor.calibrator, predictor.label_space
    assert isinstance(calibrator, Temperature)
    examples = examples.take(np.unique(examples.first_copies).tolist())
    columns = space.columns(examples.labels)
    sizes = np.bincount(columns, minlength=len(space))
    totals = np.bincount(columns, examples.row_weights, minlength=len(space))
    shares = np.where(sizes > 0, totals / sizes.clip(min=1), 1)  # each class's mean weight
    if class_shares == "training":
        shares = totals + 1
    if predictor.unlabelled and isinstance(head, BlendHead) and len(space) > 1:
        texts, weights = predictor.unlabelled.embeddings, np.ones(len(predictor.unlabelled))
        if predictor.none_head:
            weights = (1 - predictor.none_head.chances(texts)).clip(min=1e-6)
        head, calibrator = adapted(head, calibrator, texts, weights, float(np.median(sizes)))
        if class_shares == "unlabelled":
            shares = estimated_shares(calibrator.probabilities(head.scores(texts)), weights)
    if np.ptp(shares) > 1e-6:
        calibrator = replace(calibrator, biases=np.log(shares / shares.sum()))
    return replace(predictor, head=head, calibrator=calibrator)
