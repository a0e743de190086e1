"""What a model's page shows."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from metacl.data import Corpus
from metacl.errors import InputError
from metacl.labels import TextRow
from metacl.labels.values import as_rows
from metacl.prediction import Evaluation, Examples, Predictor
from metacl.prediction.examples import class_means
from metacl.report.findings import (
    FEWEST_EXAMPLES,
    WEAK_F1,
    ClassFindings,
    findings_by_class,
    pairs_to_separate,
    suspects_in,
)
from metacl.report.plots import caption, plot

_MOST_SUSPECTS, _MOST_NAMED, _MOST_PAIRS, _MOST_EXPLAINED = 500, 5, 3, 12
_FEWEST_CLASSES_FOR_TSNE = 15


def describe_model(folder: Path, test: Corpus | list[TextRow] | None) -> dict[str, Any]:
    model = Predictor.load(folder)
    if isinstance(test, Corpus):
        test = as_rows(model.label_space, test.texts, test.labels)
    evaluation = model.evaluate_rows(test) if test else _held_out_evaluation(model)
    suspects = suspects_in(model)
    classes = findings_by_class(model, evaluation, suspects)
    # Held-out predictions come from the head alone, before any of these change its confidences.
    is_adjusted = model.none_head or model.unlabelled or model.calibration.biases is not None
    reliability = class_map = None
    if evaluation and (test or not is_adjusted):
        reliability = plot(partial(_reliability, evaluation), (4.4, 3.8))
    if model.examples and len(model.label_space) > 1:
        class_map = plot(partial(_class_map, model, model.examples, classes), (11, 7))
    return {
        "model": model,
        "is_tested": bool(test),
        "evaluation": evaluation,
        "classes": classes,
        "pairs": pairs_to_separate(classes)[:_MOST_PAIRS],
        "suspects": suspects,
        "reliability": reliability,
        "class_map": class_map,
        "weak_f1": WEAK_F1,
        "fewest_examples": FEWEST_EXAMPLES,
        "most_suspects": _MOST_SUSPECTS,
        "most_named": _MOST_NAMED,
        "most_explained": _MOST_EXPLAINED,
    }


def _held_out_evaluation(model: Predictor) -> Evaluation | None:
    """Each training row as the others predict it. None if no row could be held out."""
    if not (examples := model.examples):
        raise InputError(
            "this model has no training texts to report on; give it a file with --data"
        )
    judged = [
        (text, labels, held_out.labels, held_out.confidence)
        for (text, labels), held_out in zip(examples, examples.held_out, strict=True)
        if held_out
    ]
    if not judged:
        return None
    texts, truths, decisions, confidences = zip(*judged, strict=True)
    space = model.label_space
    return Evaluation.of_decisions(space, texts, truths, decisions, np.array(confidences))


def _reliability(evaluation: Evaluation, axes: Axes) -> None:
    bins = [list(each.values()) for each in evaluation.reliability]
    confidence, accuracy, rows = np.reshape(bins, (-1, 3)).T
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--", linewidth=1)
    axes.scatter(
        confidence, accuracy, 10 + 200 * rows / rows.max(initial=1), alpha=0.7, clip_on=False
    )
    axes.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1))


def _class_map(
    model: Predictor, examples: Examples, worst_first: list[ClassFindings], axes: Axes
) -> None:
    classes = model.label_space.classes
    prototypes = class_means(model.label_space, examples, model.label_texts)
    assert prototypes is not None
    if len(prototypes) < _FEWEST_CLASSES_FOR_TSNE:
        places = PCA(2).fit_transform(prototypes)
    else:
        perplexity = min(30, len(prototypes) / 4)
        places = TSNE(perplexity=perplexity, random_state=0).fit_transform(prototypes)
    axes.scatter(places[:, 0], places[:, 1], 18)
    axes.margins(0.1)
    axes.set_axis_off()
    # Names that would be written over an earlier one are left out.
    relative = (places - places.min(0)) / np.ptp(places, axis=0).clip(min=1e-9)
    half_widths = np.array([0.0038 * len(caption(label)) for label in classes])
    named: list[int] = []
    rank = {each.label: at for at, each in enumerate(worst_first)}
    for number, label in sorted(enumerate(classes), key=lambda pair: rank[pair[1]]):
        across, up = np.abs(relative[named] - relative[number]).T
        if not ((across < half_widths[named] + half_widths[number]) & (up < 0.025)).any():
            named.append(number)
            style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "fontsize": 8}
            axes.annotate(caption(label), places[number], (0, 4), **style)
