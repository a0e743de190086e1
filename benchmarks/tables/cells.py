"""A sweep's results file, read back as the figures that the tables show."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

import yaml

from benchmarks.common import RESULTS
from metacl.training.results.intervals import half_interval

Rows = Iterator[list[Any]]
PUBLISHED = yaml.safe_load((RESULTS.parent / "published.yaml").read_text())


def interval(accuracy: Any, ci95: Any) -> str:
    return f"{100 * float(accuracy):.1f} ± {100 * float(ci95):.1f}"


@dataclass(frozen=True)
class Cell:
    """One config and setting in one test. `accuracies` has one a seed; None if it failed."""

    config: str
    setting: str
    ways: int
    shots: int
    accuracies: list[float | None]
    ci95: float
    validation: float
    watched: float
    seconds: float

    @property
    def finished(self) -> list[float]:
        return [accuracy for accuracy in self.accuracies if accuracy is not None]

    @property
    def accuracy(self) -> float:
        return fmean(self.finished)

    def __str__(self) -> str:
        return interval(self.accuracy, self.ci95)

    def beside(self, published: float | None) -> str:
        return f"{self} ({published:.1f})" if published else str(self)


@cache
def read_cells(study: str) -> list[Cell]:
    lines = (RESULTS / f"{study}.csv").read_text().splitlines()
    return [
        Cell(
            row["config"],
            row["setting"],
            int(row["ways"] or 0),
            int(row["shots"] or 0),
            json.loads(row["accuracies"]),
            *(float(row.get(key) or 0) for key in ("ci95", "validation", "watched", "seconds")),
        )
        for row in csv.DictReader(lines)
        if row["accuracy"]  # it is empty if every seed failed
    ]


def cells(study: str, setting: str, config: str = "") -> list[Cell]:
    """A setting's tests in the `cpu` study, by ways and then shots."""
    return cells_in(f"cpu/{study}", setting, config)


def cells_in(results: str, setting: str, config: str = "") -> list[Cell]:
    """A setting's tests in any results file, by ways and then shots."""
    found = [
        cell
        for cell in read_cells(results)
        if cell.setting.partition(" episodes.shots=")[0] == setting and config in cell.config
    ]
    if not found:
        raise LookupError(f"{results} has no results for {config} {setting}")
    return sorted(found, key=lambda cell: (cell.ways, cell.shots))


def gains(better: Iterable[Cell], worse: Iterable[Cell]) -> list[float]:
    """For each seed that finished everywhere, the difference in accuracy, averaged over tests."""
    by_test = [
        zip(first.accuracies, second.accuracies, strict=True)
        for first, second in zip(better, worse, strict=True)
    ]
    differences = []
    for pairs in zip(*by_test, strict=True):
        if not any(None in pair for pair in pairs):
            differences.append(fmean(first - second for first, second in pairs))
    return differences


def signed(differences: list[float]) -> str:
    mean, width = 100 * fmean(differences), 100 * half_interval(differences)
    return f"{mean:+z.1f} ± {width:.1f}" if len(differences) > 1 else f"{mean:+z.1f}"
