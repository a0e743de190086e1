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
from metacl.labels import NONE_LABEL, TextRow
from metacl.labels.values import as_rows
from metacl.prediction import Evaluation, Examples, Predictor
from metacl.prediction.examples import class_means
from metacl.report.plots import caption, plot

_MOST_SUSPECTS, _LEAST_SUSPECT_CONFIDENCE, _LEAST_ODDS = 20, 0.5, 10
_FEWEST_CLASSES_FOR_TSNE = 15


def describe_model(folder: Path, test: Corpus | list[TextRow] | None) -> dict[str, Any]:
    model = Predictor.load(folder)
    space, examples = model.label_space, model.examples
    if not (examples or test):
        raise InputError(
            "this model has no training texts to report on; give it a file with --data"
        )
    judged = _held_out_rows(examples) if examples else []
    evaluation = None
    if test:
        rows = as_rows(space, test.texts, test.labels) if isinstance(test, Corpus) else test
        evaluation = model.evaluate_rows(rows)
    elif judged:
        keys = "text", "label", "predicted", "confidence"
        texts, truths, decisions, confidences = ([row[key] for row in judged] for key in keys)
        evaluation = Evaluation.of_decisions(space, texts, truths, decisions, np.array(confidences))
    suspects = sorted(filter(_is_suspect, judged), key=lambda row: row["own"] - row["confidence"])
    has_map = examples and len(model.label_space) > 1
    # Held-out predictions come from the head alone, before any of these change its confidences.
    is_adjusted = model.none_head or model.unlabelled or model.calibration.biases is not None
    return {
        "model": model,
        "is_tested": bool(test),
        "has_true_confidences": bool(test) or not is_adjusted,
        "evaluation": evaluation,
        "reliability": evaluation and plot(partial(_reliability, evaluation), (4.4, 3.8)),
        "class_map": examples and has_map and plot(partial(_class_map, model, examples), (11, 7)),
        "suspects": suspects[:_MOST_SUSPECTS],
    }


def in_words(answer: Any) -> str:
    """For a row's labels, one class, or None."""
    labels = answer if isinstance(answer, list | tuple) else [answer] * (answer is not None)
    return "; ".join(map(str, labels)) or f"({NONE_LABEL})"


def _held_out_rows(examples: Examples) -> list[dict[str, Any]]:
    columns = examples.texts, examples.labels, examples.ids, examples.sources, examples.held_out
    return [
        {"text": text, "label": label, "id": row_id, "source": source}
        | dict(zip(("predicted", "confidence", "own"), held_out, strict=True))
        for text, label, row_id, source, held_out in zip(*columns, strict=True)
        if held_out
    ]


def _is_suspect(row: dict[str, Any]) -> bool:
    """Whether a row looks mislabelled: its held-out prediction clearly prefers another class.

    With few examples, many correct rows are narrowly mispredicted, so those are not reported.
    """
    is_clear = row["confidence"] >= max(_LEAST_SUSPECT_CONFIDENCE, _LEAST_ODDS * row["own"])
    return is_clear and row["predicted"] != row["label"]


def _reliability(evaluation: Evaluation, axes: Axes) -> None:
    bins = [list(each.values()) for each in evaluation.reliability]
    confidence, accuracy, rows = np.reshape(bins, (-1, 3)).T
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--", linewidth=1)
    axes.scatter(
        confidence, accuracy, 10 + 200 * rows / rows.max(initial=1), alpha=0.7, clip_on=False
    )
    axes.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1))


def _class_map(model: Predictor, examples: Examples, axes: Axes) -> None:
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
    for number, label in enumerate(classes):
        across, up = np.abs(relative[named] - relative[number]).T
        if not ((across < half_widths[named] + half_widths[number]) & (up < 0.025)).any():
            named.append(number)
            style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "fontsize": 8}
            axes.annotate(caption(label), places[number], (0, 4), **style)
