"""Runs that train together, beside one at a time. It takes a GPU if there is one.

Each time is the milliseconds for one step of one run: PN at 15 ways, with the paper's learned
rates. The plain PyTorch loop has a fixed rate.
"""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from benchmarks import peers
from benchmarks.common import measure, race
from benchmarks.speed import WINDOW, plain, repeated
from metacl import load_config, meta_train
from metacl.encoders.devices import pick_device
from metacl.training.config.components import resolve_config
from metacl.training.runs.run_folder import RunFolder
from metacl.training.sweep.jobs import Job
from metacl.training.sweep.workers import train_cohort

RUNS, WAYS, WINDOWS = 18, 15, 6


def job(folder: Path, seed: int) -> Job:
    keys = {
        "seed": seed,
        "steps": WINDOWS * WINDOW,
        "curriculum.ways": [WAYS],
        "rates.gradient": "first-order",
        "validation.every": 0,
    }
    config = resolve_config(load_config("paper/fewrel/proto", keys))
    return Job(("", ""), config, [], folder / str(seed))


def milliseconds_a_step(folder: Path) -> float:
    """The first window is a graph's warm-up and the second its capture, so neither counts."""
    seconds = [record["seconds"] for record in RunFolder(folder).metrics()]
    return 1e3 * float(median(np.diff(seconds[1:]))) / WINDOW


def plain_milliseconds(device: torch.device) -> float:
    model, tasks = plain(WAYS)
    moved: Any = [[part.to(device) for part in next(tasks)] for _ in range(8 * WINDOW)]
    window = repeated(peers.training_step(model.to(device), iter(moved)))

    def finished_window() -> float:
        window()
        return model.positions.weight[0, 0].item()  # waits for a GPU

    return race({"plain": finished_window}, 7, WINDOW)["ms"]["plain"]


def compared() -> dict[str, Any]:
    device = pick_device()
    times = {"plain": plain_milliseconds(device)}
    with tempfile.TemporaryDirectory() as folder:
        alone = job(Path(folder, "alone"), 0)
        times["alone"] = milliseconds_a_step(meta_train(alone.config, alone.folder).folder)
        for count in (1, RUNS):
            jobs = [job(Path(folder, str(count)), seed) for seed in range(count)]
            train_cohort(jobs, None)
            times[f"{count} together"] = milliseconds_a_step(jobs[0].folder) / count
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return {"ms": {key: round(time, 3) for key, time in times.items()}, "device": name}


if __name__ == "__main__":
    measure("together", pick_device().type, compared)
