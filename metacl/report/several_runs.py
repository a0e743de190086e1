"""What the page about several runs shows: one line for each setting, over its seeds."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from metacl.report.plots import caption, plot
from metacl.storage import reading
from metacl.store.migrations.run_configs import MANIFEST
from metacl.training.config.loading import flatten
from metacl.training.results.intervals import half_interval
from metacl.training.runs.run_folder import METRICS, RunFolder
from metacl.training.sweep import TABLE

_MOST_LINES = 10  # as many as there are colours
_MOST_POINTS = 100
_NO_EFFECT = ("seed", "device", "tensorboard")
_DIGITS_SHOWN = 12

# A record's value and half its own interval, or None if the record has no such value.
Reader = Callable[[dict[str, Any]], tuple[float, float] | None]


@dataclass
class Setting:
    """Runs that differ only in their seeds, with each one's records."""

    keys: dict[str, Any]
    names: list[str]
    records: list[list[dict[str, Any]]]

    def curve(self, read: Reader) -> np.ndarray:
        """[points, 3]: the step, the mean and half its interval, at steps that all runs reached."""
        runs = [{r["step"]: v for r in records if (v := read(r))} for records in self.records]
        steps = sorted(set.intersection(*map(set, runs)))
        points = [(step, *_mean([run[step] for run in runs])) for step in steps]
        return np.reshape(points, (-1, 3))

    @property
    def best(self) -> tuple[float, float] | None:
        """The mean of each run's best validation accuracy, and half its interval."""
        validated = [list(filter(None, map(_validation, records))) for records in self.records]
        return _mean([max(each) for each in validated]) if all(validated) else None


def runs_within(folder: Path) -> list[Path]:
    """The runs in a sweep's folder."""
    return sorted(manifest.parent for manifest in folder.glob(f"[!.]*/{MANIFEST}"))


def describe_comparison(folders: Sequence[Path]) -> dict[str, Any]:
    """Each folder is a run, or a sweep's folder, which adds its table of tests."""
    runs = [each for f in folders for each in ([f] if (f / MANIFEST).exists() else runs_within(f))]
    settings = _settings([RunFolder(folder) for folder in dict.fromkeys(map(Path.resolve, runs))])
    keys = dict.fromkeys(key for setting in settings for key in setting.keys)
    differing = [key for key in keys if len({repr(s.keys.get(key)) for s in settings}) > 1]
    tests = [row for f in folders if (f / TABLE).is_file() for row in _tests(f / TABLE)]
    charts = {"Validation accuracy": _validation, "Training accuracy": _training}
    return {
        "settings": settings,
        "differing": differing,
        "hidden_lines": max(0, len(settings) - _MOST_LINES),
        "plots": {
            title: plot(partial(_curves, settings[:_MOST_LINES], read))
            for title, read in charts.items()
            if any(len(setting.curve(read)) for setting in settings[:_MOST_LINES])
        },
        "tests": tests,
        "test_plot": tests and plot(partial(_intervals, tests), (9, 0.8 + 0.25 * len(tests))),
    }


def _settings(runs: Sequence[RunFolder]) -> list[Setting]:
    groups: dict[str, list[RunFolder]] = defaultdict(list)
    for run in runs:
        groups[json.dumps(_keys(run), sort_keys=True)].append(run)
    settings = []
    for group in groups.values():
        # Runs that share a seed are not independent trials, so each is shown as its own setting.
        are_trials = len({run.config.seed for run in group}) == len(group)
        for trials in [group] if are_trials else [[run] for run in group]:
            names = [run.folder.name for run in trials]
            settings.append(Setting(_keys(group[0]), names, [_records(run) for run in trials]))
    return settings


def _keys(run: RunFolder) -> dict[str, Any]:
    keys = flatten(run.config.model_dump(mode="json"))
    if not run.config.data.by_rows:  # with a split by rows, the training data differs by seed
        keys["training data"] = run.manifest["data"]["train"]["sha256"][:_DIGITS_SHOWN]
    return {key: value for key, value in keys.items() if key not in _NO_EFFECT}


def _records(run: RunFolder) -> list[dict[str, Any]]:
    records = run.metrics()
    with reading(run.folder / METRICS):
        return [{key: r.get(key) for key in ("step", "accuracy", "validation")} for r in records]


def _validation(record: dict[str, Any]) -> tuple[float, float] | None:
    score = record["validation"]
    return score and (score["accuracy"], score.get("ci95", 0.0))


def _training(record: dict[str, Any]) -> tuple[float, float] | None:
    return None if record["accuracy"] is None else (record["accuracy"], 0.0)


def _mean(trials: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The mean and half its interval: over the seeds or, for one seed, the run's own interval."""
    values = [value for value, _ in trials]
    return float(np.mean(values)), half_interval(values) if len(values) > 1 else trials[0][1]


def _curves(settings: Sequence[Setting], read: Reader, axes: Axes) -> None:
    for number, setting in enumerate(settings):
        if not len(points := setting.curve(read)):
            continue
        parts = np.array_split(points, min(len(points), _MOST_POINTS))
        steps, means, halves = np.transpose([part.mean(0) for part in parts])
        colour, label = f"C{number}", caption(f"{number + 1}: {setting.names[0]}")
        if len(steps) == 1:
            axes.errorbar(steps, means, halves, color=colour, label=label, marker="o", capsize=3)
            continue
        axes.plot(steps, means, color=colour, label=label, linewidth=1.2)
        low, high = (np.clip(means + sign * halves, 0, 1) for sign in (-1, 1))
        axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set_xlabel("step")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(fontsize="small")


def _tests(table: Path) -> list[dict[str, Any]]:
    """The rows of a sweep's table in which some run finished."""
    with reading(table), table.open(encoding="utf-8", newline="") as file:
        return [
            {
                "name": f"{row['config']} {row['setting']}".strip(),
                "test": f"{row['ways']}-way {row['shots']}-shot" if row["ways"] else "rows",
                "seeds": row["seeds"],
                "accuracy": float(row["accuracy"]),
                "ci95": float(row["ci95"]),
            }
            for row in csv.DictReader(file)
            if row["accuracy"]
        ]


def _intervals(tests: list[dict[str, Any]], axes: Axes) -> None:
    ordered = sorted(tests, key=lambda row: row["test"])
    accuracies, halves = ([row[key] for row in ordered] for key in ("accuracy", "ci95"))
    labels = [f"{caption(row['name'], 50)}, {caption(row['test'])}" for row in ordered]
    axes.errorbar(accuracies, range(len(ordered)), xerr=halves, fmt="o", capsize=3)
    axes.set_yticks(range(len(ordered)), labels)
    axes.set_ylim(len(ordered) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color="0.9")
