"""Run the studies that have no results yet. A stopped run goes on from its checkpoint."""

import argparse
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from statistics import median

import torch

from benchmarks.common import RESULTS
from metacl import meta_train
from metacl.errors import MetaclWarning
from metacl.training.runs.run_folder import METRICS, RunFolder
from metacl.training.sweep import run_sweep
from metacl.training.sweep.jobs import Job, unfold

HOME, RUNS = Path(__file__).parent, Path("runs/studies")
# What two cores can afford, in the order in which it is run.
AFFORDABLE = [
    *("paper/fewrel-rate", "paper/ablation", "paper/controls", "paper/rate-controls"),
    *("paper/20news-rate", "paper/20news", "paper/dbpedia-rate", "paper/dbpedia"),
    *("paper/optimisers-rate", "paper/optimisers", "paper/curricula"),
    *("paper/maml-inner-rate", "paper/20news-maml-rate", "paper/dbpedia-maml-rate"),
    *("paper/20news-maml", "paper/dbpedia-maml"),
    # round-trip needs `metacl install translation`, so it runs only when it is named.
    *(f"cpu/{path.stem}" for path in sorted(HOME.glob("cpu/*")) if path.stem != "round-trip"),
]
_TIMED_WINDOWS = 6


def seconds_a_step(job: Job) -> float:
    """The median over a few windows of this run, which go through all of its stages."""
    steps = min(job.config.steps, _TIMED_WINDOWS * job.config.rates.window)
    config = job.config.model_copy(update={"steps": steps})
    with tempfile.TemporaryDirectory() as folder:
        records = meta_train(config, folder).metrics()
    return median(
        (now["seconds"] - before["seconds"]) / (now["step"] - before["step"])
        for before, now in zip([{"seconds": 0, "step": 0}, *records], records, strict=False)
    )


def steps_left(job: Job) -> int:
    if job.result.exists():
        return 0
    records = RunFolder(job.folder).metrics() if (job.folder / METRICS).exists() else []
    return job.config.steps - (records[-1]["step"] if records else 0)


def hours_left(jobs: Iterable[Job]) -> float:
    """The training that is left, one run at a time, at the pace of the middle one."""
    waiting = [job for job in jobs if steps_left(job)]
    if not waiting:
        return 0.0
    return sum(map(steps_left, waiting)) * seconds_a_step(waiting[len(waiting) // 2]) / 3600


def announce(studies: list[str], at_a_time: int) -> None:
    threads, total = torch.get_num_threads(), 0.0
    torch.set_num_threads(max(1, threads // at_a_time))
    for study in studies:
        with warnings.catch_warnings(action="ignore", category=MetaclWarning):
            hours = hours_left(unfold(HOME / f"{study}.yaml", RUNS.resolve())) / at_a_time
        total += hours
        print(f"{study}: about {hours:.1f} hours", flush=True)
    torch.set_num_threads(threads)
    print(f"{len(studies)} studies are left, with about {total:.1f} hours of training", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.studies", description=__doc__)
    parser.add_argument("studies", nargs="*", default=AFFORDABLE, help="such as paper/hatt")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    arguments = parser.parse_args()
    waiting = [name for name in arguments.studies if not (RESULTS / f"{name}.csv").exists()]
    announce(waiting, arguments.jobs)
    for study in waiting:
        table, failures = run_sweep(HOME / f"{study}.yaml", RUNS, jobs=arguments.jobs)
        if failures:
            raise SystemExit(f"{failures} run(s) of {study} failed; their errors are in {RUNS}")
        shutil.copy(table, RESULTS / f"{study}.csv")
