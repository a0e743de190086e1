"""What a run's page shows, drawn from its files alone."""

import math
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from metacl.report.plots import caption, plot
from metacl.storage import reading
from metacl.training.config.loading import flatten
from metacl.training.runs.run_folder import METRICS, RunFolder

Records = list[dict[str, Any]]
_MOST_POINTS = 300
_MOST_STAGES_SHOWN = 30


def describe_run(folder: Path) -> dict[str, Any]:
    run = RunFolder(folder)
    records = run.metrics()
    with reading(folder / METRICS):
        stages = _stages(records)
        validated = [record for record in records if "validation" in record]
        charts = {
            "Training loss": _loss,
            "Accuracy": _accuracy,
            "Each layer's rate": _rates,
            "Task coefficient": _coefficient,
        }
        return {
            "results": run.results(),
            "last": records[-1] if records else {"step": 0, "seconds": 0},
            "best": max(validated, key=lambda r: r["validation"]["accuracy"], default=None),
            "undone": sum(record["undone"] for record in records),
            "stages": stages[:_MOST_STAGES_SHOWN],
            "more_stages": max(0, len(stages) - _MOST_STAGES_SHOWN),
            "plots": {
                title: plot(partial(_over_steps, chart, records, stages))
                for title, chart in charts.items()
                if records
            },
            "config": flatten(run.config.model_dump()),
            "manifest": run.manifest,
        }


def _stages(records: Records) -> Records:
    stages: Records = []
    for _, windows in groupby(records, key=lambda record: record["stage"]):
        *_, last = windows
        stages.append(last | {"start": stages[-1]["step"] if stages else 0})
    return stages


def _over_steps(chart: Any, records: Records, stages: Records, axes: Axes) -> None:
    for stage in stages[1::2] if len(stages) <= _MOST_STAGES_SHOWN else []:
        axes.axvspan(stage["start"], stage["step"], color="0.94", linewidth=0)
    chart(axes, records)
    axes.set(xlabel="step", xlim=(0, records[-1]["step"]))


def _line(axes: Axes, records: Records, values: list[Any], label: str = "") -> None:
    """Plot the values, averaged down to a few hundred points. Undone windows are skipped."""
    points = [(r["step"], v) for r, v in zip(records, values, strict=True) if v is not None]
    size = max(1, math.ceil(len(points) / _MOST_POINTS))
    means = [np.mean(points[start : start + size], 0) for start in range(0, len(points), size)]
    marker = "." if len(means) < 10 else None
    axes.plot(*np.reshape(means, (-1, 2)).T, label=label, linewidth=1.2, marker=marker)


def _loss(axes: Axes, records: Records) -> None:
    _line(axes, records, [record["loss"] for record in records])
    for step in [record["step"] for record in records if record["undone"]]:
        axes.axvline(step, color="tab:red", linewidth=0.8)


def _accuracy(axes: Axes, records: Records) -> None:
    _line(axes, records, [record["accuracy"] for record in records], "training")
    if points := [(r["step"], r["validation"]["accuracy"]) for r in records if "validation" in r]:
        axes.plot(*zip(*points, strict=True), marker="o", label="validation", clip_on=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend()


def _rates(axes: Axes, records: Records) -> None:
    for name in records[0]["rates"]:
        _line(axes, records, [record["rates"][name] for record in records], caption(name))
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    low, high = axes.get_ylim()
    axes.yaxis.set_minor_formatter("{x:g}" if high < 10 * low else "")
    axes.legend()


def _coefficient(axes: Axes, records: Records) -> None:
    _line(axes, records, [record["coefficient"] for record in records])
