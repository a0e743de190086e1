"""What the page about several runs shows: who won each test, and a line for each setting."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from metacl.report.gathering import Setting, gather
from metacl.report.plots import caption, plot
from metacl.storage import reading
from metacl.training.results.comparisons import Ranking, compare
from metacl.training.results.intervals import half_interval
from metacl.training.runs.run_folder import METRICS

_MOST_LINES = 10  # as many as there are colours
_MOST_POINTS = 100

# A value and half its interval.
Estimate = tuple[float, float]
Reader = Callable[[dict[str, Any]], Estimate | None]


def describe_comparison(folders: Sequence[Path]) -> dict[str, Any]:
    settings, trials, untested = gather(folders)
    comparison, keys = compare(trials), [setting.keys for setting in settings]
    names = dict.fromkeys(name for each in keys for name in each)
    shown, plots = settings[:_MOST_LINES], {}
    for title, read in {"Validation accuracy": _validation, "Training accuracy": _training}.items():
        curves = [_curve(setting, read) for setting in shown]
        if any(map(len, curves)):
            plots[title] = plot(partial(_draw_curves, shown, curves))
    return {
        "comparison": comparison,
        "rankings": [(ranking, _ranking_plot(ranking)) for ranking in comparison.rankings],
        "trials": trials,
        "untested": untested,
        "settings": list(zip(settings, keys, map(_best_validation, settings), strict=True)),
        "differing": [name for name in names if len({repr(each.get(name)) for each in keys}) > 1],
        "hidden_lines": len(settings) - len(shown),
        "plots": plots,
    }


def _estimates(setting: Setting, read: Reader) -> list[dict[int, Estimate]]:
    """For each of the setting's runs, its values by step."""
    found = []
    for run in setting.runs.values():
        with reading(run.folder / METRICS):
            values = {record["step"]: read(record) for record in run.metrics()}
        found.append({step: value for step, value in values.items() if value})
    return found


def _curve(setting: Setting, read: Reader) -> np.ndarray:
    """[points, 3]: the step, the mean and half its interval, at steps that all runs reached."""
    runs = _estimates(setting, read)
    steps = sorted(set.intersection(*map(set, runs)))
    return np.reshape([(step, *_mean([run[step] for run in runs])) for step in steps], (-1, 3))


def _best_validation(setting: Setting) -> Estimate | None:
    runs = _estimates(setting, _validation)
    return _mean([max(run.values()) for run in runs]) if all(runs) else None


def _validation(record: dict[str, Any]) -> Estimate | None:
    score = record.get("validation")
    return score and (score["accuracy"], score.get("ci95", 0.0))


def _training(record: dict[str, Any]) -> Estimate | None:
    return None if record["accuracy"] is None else (record["accuracy"], 0.0)


def _mean(trials: Sequence[Estimate]) -> Estimate:
    """The mean and half its interval: over the seeds or, for one seed, the run's own interval."""
    values = [value for value, _ in trials]
    return float(np.mean(values)), half_interval(values) if len(values) > 1 else trials[0][1]


def _draw_curves(settings: Sequence[Setting], curves: Sequence[np.ndarray], axes: Axes) -> None:
    for number, (setting, points) in enumerate(zip(settings, curves, strict=True)):
        if not len(points):
            continue
        parts = np.array_split(points, min(len(points), _MOST_POINTS))
        steps, means, halves = np.transpose([part.mean(0) for part in parts])
        colour, label = f"C{number}", caption(f"{number + 1}: {setting.name}")
        if len(steps) == 1:
            axes.errorbar(steps, means, halves, color=colour, label=label, marker="o", capsize=3)
            continue
        axes.plot(steps, means, color=colour, label=label, linewidth=1.2)
        low, high = (np.clip(means + sign * halves, 0, 1) for sign in (-1, 1))
        axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set_xlabel("step")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(fontsize="small")


def _ranking_plot(ranking: Ranking) -> str:
    entries, places = ranking.entries, range(len(ranking.entries))

    def draw(axes: Axes) -> None:
        accuracies, halves = [e.accuracy for e in entries], [e.ci95 for e in entries]
        axes.errorbar(accuracies, places, xerr=halves, fmt="o", capsize=3)
        axes.set_yticks(places, [caption(entry.setting, 36) for entry in entries])
        axes.set_ylim(len(entries) - 0.5, -0.5)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x", color="0.9")

    return plot(draw, (5.4, 0.6 + 0.3 * len(entries)))
