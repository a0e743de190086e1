"""The table of `python -m benchmarks.student`."""

from typing import Any

import numpy as np

from benchmarks.common import stored
from benchmarks.student.validation import FINE_GRAINED, SHOTS
from benchmarks.tables.cells import Rows, signed

PEERS = {
    "its MiniLM": "all-MiniLM-L6-v2",
    "stock e5": "e5-small-v2",
    "its e5": "that with the adapter",
    "the pair": "**the default pair**",
}


def curve() -> Rows:
    results = stored("student")
    pair = results["the pair"]["tasks"]
    yield ["", *(f"{shots} a class" for shots in SHOTS), "over the pair", "on fine distinctions"]
    steps = sorted((row["texts"], key) for key, row in results.items() if "texts" in row)
    students = {key: f"the student after {round(texts, -3):,} texts" for texts, key in steps}
    for key, name in (PEERS | students).items():
        tasks = results[key]["tasks"]
        gains = {task: _mean(tasks[task]) - _mean(pair[task]) for task in tasks}
        fine = [gain for task, gain in gains.items() if tasks[task]["ways"] > FINE_GRAINED]
        differences = ["", ""] if tasks is pair else [signed([*gains.values()]), signed(fine)]
        yield [name, *(_at(tasks, str(shots)) for shots in SHOTS), *differences]


def _mean(task: dict[str, Any]) -> float:
    return float(np.mean(list(task["accuracy"].values())))


def _at(tasks: dict[str, Any], shots: str) -> str:
    found = [task["accuracy"][shots] for task in tasks.values() if shots in task["accuracy"]]
    return f"{100 * np.mean(found):.1f}"
