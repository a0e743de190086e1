"""The tables of `python -m benchmarks.student`."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from benchmarks.common import stored
from benchmarks.student.fitting import FITTED_SIZES
from benchmarks.student.runs import FEWER_SOURCES, SIX_LAYERS, STARTS, TWELVE_LAYERS
from benchmarks.student.validation import FINE_GRAINED, SHOTS
from benchmarks.tables.cells import Rows, signed

PEERS = {
    "its MiniLM": "all-MiniLM-L6-v2",
    "stock e5": "e5-small-v2",
    "its e5": "that with the adapter",
    "the pair": "**the default pair**",
}


def curve() -> Rows:
    students = {
        key: f"{student.name}, {_thousands(key, 'texts')} texts"
        for student in (SIX_LAYERS, TWELVE_LAYERS)
        for key in student.keys.values()
    }
    return _beside_the_pair(PEERS | students)


def short_runs() -> Rows:
    students = {
        key: f"{student.name}, {_thousands(key, 'distinct')} different texts"
        for student in (*FEWER_SOURCES, *STARTS)
        for key in student.keys.values()
    }
    return _beside_the_pair(students)


def fitted() -> Rows:
    ours, pair = stored("student"), stored("tuning")
    yield ["examples", "the pair, frozen", "tuned", "the student, frozen", "tuned", "over the pair"]
    for size in FITTED_SIZES:
        frozen, tuned = (ours[f"fit/{size}/{how}"] for how in ("frozen", "tuned"))
        untuned, default = (pair[f"validation/{size}/{how}"] for how in ("frozen", "default"))
        columns = untuned, default, frozen, tuned
        means = (f"{100 * fmean(column.values()):.1f}" for column in columns)
        yield [size, *means, signed([tuned[trial] - default[trial] for trial in default])]


def speed() -> Rows:
    times = stored("student")["predict"]["ms"]
    yield ["", "texts a second on one core", "ratio"]
    for name, ms in times.items():
        yield [name, f"{1000 / ms:.0f}", f"{times['the pair'] / ms:.1f}"]


def _beside_the_pair(names: Mapping[str, str]) -> Rows:
    results = stored("student")
    pair = results["the pair"]["tasks"]
    yield ["", *(f"{shots} a class" for shots in SHOTS), "over the pair", "on fine distinctions"]
    for key, name in names.items():
        tasks = results[key]["tasks"]
        gains = {task: _mean(tasks[task]) - _mean(pair[task]) for task in tasks}
        fine = [gain for task, gain in gains.items() if tasks[task]["ways"] > FINE_GRAINED]
        differences = ["", ""] if tasks is pair else [signed([*gains.values()]), signed(fine)]
        yield [name, *(_at(tasks, str(shots)) for shots in SHOTS), *differences]


def _thousands(key: str, count: str) -> str:
    return f"{round(stored('student')[key][count], -3):,}"


def _mean(task: dict[str, Any]) -> float:
    return fmean(task["accuracy"].values())


def _at(tasks: dict[str, Any], shots: str) -> str:
    found = [task["accuracy"][shots] for task in tasks.values() if shots in task["accuracy"]]
    return f"{100 * fmean(found):.1f}"
