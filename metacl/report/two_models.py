"""What the page about an old and a new model shows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from metacl.labels import TextRow
from metacl.labels.rows import in_words
from metacl.prediction import Predictor
from metacl.report.plots import caption, plot
from metacl.traffic import compare_rows

_MOST_ROWS, _MOST_CLASSES = 200, 20


def describe_two_models(old: Path, new: Path, rows: Sequence[TextRow]) -> dict[str, Any]:
    comparison = compare_rows(Predictor.load(old), Predictor.load(new), rows)
    moved = sorted(comparison.classes, key=lambda each: -abs(each["change"]))[:_MOST_CLASSES]
    moved = sorted((each for each in moved if each["change"]), key=lambda each: -each["change"])
    return {
        "old": old.resolve().name,
        "new": new.resolve().name,
        "comparison": comparison,
        "changes": moved and plot(partial(_changes, moved), (7, 1 + 0.3 * len(moved))),
        "rows": sorted(comparison.changed, key=lambda row: not row.get("broken")),
        "most_rows": _MOST_ROWS,
    }


def _changes(classes: list[dict[str, Any]], axes: Axes) -> None:
    points = [100 * each["change"] for each in classes]
    names = [caption(in_words(each["label"])) for each in classes]
    colours = ["C0" if change > 0 else "C3" for change in points]
    axes.barh(range(len(classes)), points, color=colours, tick_label=names)
    axes.set_xlabel("change in F1, points")
