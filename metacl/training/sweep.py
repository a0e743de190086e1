"""A grid of configs, overrides and seeds, on local processes or a Ray cluster."""

import csv
import hashlib
import io
import json
import multiprocessing
import os
import re
import statistics
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveInt

from metacl.data.tables import spreadsheet_safe
from metacl.errors import InputError, require
from metacl.storage import read_json, sha256_of, write_json, write_text
from metacl.training.build import resolve_config
from metacl.training.config import MAX_VALUES, flatten, load_config, locate, read_yaml, validate
from metacl.training.meta_train import meta_train
from metacl.training.schema import Config, Section, Seed, Ways
from metacl.training.testing import half_interval

TABLE = "results.csv"


class SweepTest(Section):
    ways: Ways | None = None
    shots: PositiveInt | None = None
    episodes: PositiveInt | None = None


class Sweep(Section):
    configs: Annotated[list[str], Field(min_length=1)]
    """Bundled names, or files beside the sweep file."""
    set: dict[str, Any] = {}
    """Overrides for every run."""
    variants: dict[str, dict[str, Any]] = {"": {}}
    """Named groups of overrides, each tried in turn."""
    grid: dict[str, list[Any]] = {}
    """Keys, each with the values to try; every combination is run."""
    seeds: Annotated[list[Seed], Field(min_length=1)] = [0]
    """The table's means and intervals are over these."""
    tests: Annotated[list[SweepTest], Field(min_length=1)] = [SweepTest()]
    """Each with `ways`, `shots` and `episodes`; by default the config's own test."""


@dataclass(frozen=True)
class Job:
    """One run. `cell` names the row of the table that it adds a seed to."""

    cell: tuple[str, str]
    config: Config
    tests: list[SweepTest]
    folder: Path

    def __str__(self) -> str:
        return f"{self.folder.name} {self.cell[1]}".strip()

    @property
    def result(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.{_digest(repr(self.tests))}.json")


def run_sweep(
    path: Path,
    folder: Path,
    data_dir: Path | None = None,
    jobs: int = 1,
    ray_address: str | None = None,
    tell: Callable[[str], None] = print,
) -> tuple[Path, int]:
    """Run what is not finished, and write the table. Returns its path and the count of failures."""
    grid = list(_jobs(path, folder.resolve()))
    waiting = list({job.result: job for job in grid if not job.result.exists()}.values())
    tell(f"{sum(job.result.exists() for job in grid)} of {len(grid)} runs are finished")
    data_dir = data_dir and data_dir.resolve()
    outcomes = (
        _on_ray(waiting, data_dir, ray_address) if ray_address else _here(waiting, data_dir, jobs)
    )
    failures = 0
    for job, outcome in outcomes:
        log = job.result.with_suffix(".error.txt")
        if isinstance(outcome, BaseException):
            failures += 1
            write_text(log, "".join(traceback.format_exception(outcome)))
            tell(f"{job} failed: {outcome}")
        else:
            write_json(job.result, outcome)
            log.unlink(missing_ok=True)
            tell(f"{job}: accuracy {outcome['scores'][0]['accuracy']:.2%}")
    write_text(folder / TABLE, _table(grid))
    return folder / TABLE, failures


def _jobs(path: Path, folder: Path) -> Iterator[Job]:
    """Every config is checked here, before any is run."""
    sweep = validate(Sweep, read_yaml(path))
    fingerprint = cache(sha256_of)
    cells = product(sweep.configs, sweep.variants, dict.fromkeys(sweep.seeds), *sweep.grid.values())
    for count, (name, variant, seed, *values) in enumerate(cells):
        if count == MAX_VALUES:
            raise InputError(f"{path} is past the limit of {MAX_VALUES:,} runs")
        point = dict(zip(sweep.grid, values, strict=True))
        overrides = flatten(sweep.set) | flatten(sweep.variants[variant]) | flatten(point)
        if "seed" in overrides:
            raise InputError(f"{path}: list the seeds under `seeds`")
        config = resolve_config(load_config(locate(name, path.parent), overrides | {"seed": seed}))
        setting = " ".join([variant, *(f"{key}={value}" for key, value in point.items())]).strip()
        # Named for its whole config and its data, so that an edit never reuses another run.
        words = re.sub(r"[^\w.=]+", "-", name).strip("-.")[-60:]
        files = config.data.path, config.data.validation_path, config.data.test_path
        contents = [fingerprint(file) for file in files if file and Path(file).is_file()]
        run = f"{words}-seed{seed}-{_digest(config.model_dump_json() + ''.join(contents))}"
        yield Job((name, setting), config, sweep.tests, folder / run)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _run(job: Job, data_dir: Path | None, threads: int | None) -> dict[str, Any]:
    if threads:
        torch.set_num_threads(threads)
    run = meta_train(job.config, job.folder, data_dir, resume=True)
    records = run.metrics()
    validations = [record["validation"]["accuracy"] for record in records if "validation" in record]
    return {
        "scores": [
            asdict(run.test(None, test.ways, test.shots, test.episodes)) for test in job.tests
        ],
        "validation": max(validations, default=None),
        "seconds": records[-1]["seconds"] if records else 0.0,
    }


def _here(jobs: list[Job], data_dir: Path | None, at_a_time: int) -> Iterator[tuple[Job, Any]]:
    """A process for each run, so that one that is killed takes no other with it."""
    threads = max(1, torch.get_num_threads() // at_a_time)

    def in_a_process(job: Job) -> Any:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(_run, job, data_dir, threads).result()

    pool = ThreadPoolExecutor(at_a_time)
    try:
        running = {pool.submit(in_a_process, job): job for job in jobs}
        for future in as_completed(running):
            yield running[future], future.exception() or future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_ray(jobs: list[Job], data_dir: Path | None, address: str) -> Iterator[tuple[Job, Any]]:
    """Each run takes one GPU if the cluster has any, else one core."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray", "ray")
    ray.init(address=address, log_to_driver=False)
    try:
        remote = ray.remote(num_gpus=int("GPU" in ray.cluster_resources()))(_run)
        running = {remote.remote(job, data_dir, None).future(): job for job in jobs}
        for future in as_completed(running):
            yield running[future], future.exception() or future.result()
    finally:
        ray.shutdown()


def _table(jobs: list[Job]) -> str:
    """One row for each config, setting and test. With one seed, the interval is over episodes."""
    cells: dict[tuple[str, str], list[Job]] = {}
    for job in jobs:
        cells.setdefault(job.cell, []).append(job)
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    header = "config setting ways shots seeds failed accuracy ci95 validation seconds accuracies"
    table.writerow(header.split())
    for cell, members in cells.items():
        results = [read_json(job.result) for job in members if job.result.exists()]
        config = members[0].config
        for number, test in enumerate(members[0].tests):
            scores = [result["scores"][number] for result in results]
            accuracies = [score["accuracy"] for score in scores]
            by_rows = config.data.by_rows and test.ways is None
            sizes = test.ways or config.test.ways, test.shots or config.test_shots
            interval = scores[0]["ci95"] if len(scores) == 1 else half_interval(accuracies)
            table.writerow(
                [
                    *map(spreadsheet_safe, cell),
                    *(("", "") if by_rows else sizes),
                    len(results),
                    len(members) - len(results),
                    _mean(accuracies),
                    round(interval, 4) if scores else "",
                    _mean([result["validation"] for result in results]),
                    _mean([result["seconds"] for result in results]),
                    json.dumps([round(accuracy, 4) for accuracy in accuracies]),
                ]
            )
    return text.getvalue()


def _mean(values: list[Any]) -> float | str:
    return round(statistics.fmean(values), 4) if values and None not in values else ""
