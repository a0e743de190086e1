"""What a training step costs with learned rates, beside plain Adam. Run it on an idle machine."""

from typing import Any

import torch

from benchmarks.common import measure
from benchmarks.rates.problems import PROBLEMS
from benchmarks.rates.training import train_and_score
from metacl.training.builders.splits import build_splits

TURNS, FEWEST_STEPS = 3, 30
CONTENDERS = {"bounded": {"policy": "bounded"}, "Adam": {"kind": "adam", "initial": 1e-4}}


def step_times(name: str) -> dict[str, Any]:
    """The least milliseconds a step, over turns of an eighth of the problem's steps."""
    torch.set_num_threads(1)
    configs = {key: PROBLEMS[name].config(rates, 1) for key, rates in CONTENDERS.items()}
    splits = build_splits(configs["Adam"].data, 1)
    times: dict[str, list[float]] = {key: [] for key in configs}
    for _ in range(TURNS):
        for key, config in configs.items():
            short = config.model_copy(update={"steps": max(FEWEST_STEPS, config.steps // 8)})
            result = train_and_score(short, splits, parts=[])
            times[key].append(1000 * result["core_seconds"] / result["steps"])
    return {key: round(min(each), 2) for key, each in times.items()}


if __name__ == "__main__":
    for problem in PROBLEMS:
        measure("rates-cost", problem, step_times, problem)
