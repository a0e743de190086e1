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
from metacl.prediction import Evaluation, Examples, Predictor
from metacl.prediction.arrays import unit_length
from metacl.prediction.heads import class_sums
from metacl.report.plots import caption, plot

_MOST_SUSPECTS = 20
_FEWEST_CLASSES_FOR_TSNE = 15


def describe_model(folder: Path, test: Corpus | None) -> dict[str, Any]:
    model = Predictor.load(folder)
    examples = model.examples
    if not (examples or test):
        raise InputError(
            "this model has no training texts to report on; give it a file with --data"
        )
    judged = [
        {"text": text, "label": label}
        | dict(zip(("rival", "confidence", "own"), held_out, strict=True))
        for (text, label), held_out in zip(
            examples or (), examples.held_out if examples else (), strict=True
        )
        if held_out
    ]
    evaluation = None
    if test:
        evaluation = model.evaluate(test.texts, test.labels)
    elif judged:
        columns = ([row[key] for row in judged] for key in ("label", "rival", "confidence"))
        evaluation = Evaluation.of(*columns)
    suspects = [row for row in judged if row["rival"] != row["label"]]
    suspects.sort(key=lambda row: row["own"] - row["confidence"])
    return {
        "model": model,
        "is_tested": bool(test),
        "evaluation": evaluation,
        "reliability": evaluation and plot(partial(_reliability, evaluation), (4.4, 3.8)),
        "class_map": examples and plot(partial(_class_map, model, examples), (11, 7)),
        "suspects": suspects[:_MOST_SUSPECTS],
    }


def _reliability(evaluation: Evaluation, axes: Axes) -> None:
    confidence, accuracy, rows = np.array([list(b.values()) for b in evaluation.reliability]).T
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--", linewidth=1)
    axes.scatter(confidence, accuracy, 10 + 200 * rows / rows.max(), alpha=0.7, clip_on=False)
    axes.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1))


def _class_map(model: Predictor, examples: Examples, axes: Axes) -> None:
    rows = examples.extended(model.evidence) if model.evidence else examples
    columns = model.label_space.columns(rows.labels)
    prototypes = unit_length(class_sums(rows.embeddings, columns, len(model.classes)))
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
    half_widths = np.array([0.0038 * len(caption(label)) for label in model.classes])
    named: list[int] = []
    for number, label in enumerate(model.classes):
        across, up = np.abs(relative[named] - relative[number]).T
        if not ((across < half_widths[named] + half_widths[number]) & (up < 0.025)).any():
            named.append(number)
            style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "fontsize": 8}
            axes.annotate(caption(label), places[number], (0, 4), **style)
