"""Where a sweep's runs are done: in local processes, or on a Ray cluster."""

import multiprocessing
import os
import threading
import traceback
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import torch
from torch import nn

from metacl.errors import InputError, require
from metacl.learners.scoring import sharing_embeddings
from metacl.storage import write_text
from metacl.training.meta_train import meta_train
from metacl.training.runs.opening import open_run
from metacl.training.runs.run_folder import RunFolder
from metacl.training.runs.testing import Request, check_test, plan_test
from metacl.training.sweep.jobs import Job
from metacl.training.together import cohort_key, train_together, why_alone

# Each job with its result, or with the exception that ended it.
Outcomes = Iterator[tuple[Job, Any]]
# Each run of a cohort holds its data and several copies of its word vectors.
_LARGEST_COHORT = 32


def train_and_test(job: Job, data_dir: Path | None, threads: int | None) -> dict[str, Any]:
    if threads:
        torch.set_num_threads(threads)
    checked = cache(partial(_check_tests, job, data_dir))
    run = meta_train(job.config, job.folder, data_dir, True, lambda _, on: checked(on.learner))
    records = run.metrics()
    validations = [record["validation"]["accuracy"] for record in records if "validation" in record]
    with sharing_embeddings(run.learner):
        scores = [run.test(**test.model_dump(), keep=True) for test in job.tests]
    return {
        "scores": [score.result.model_dump() for score in scores if score.result],
        "data": run.fingerprints(),
        "validation": max(validations, default=None),
        "watched": max((r["watched"] for r in records if "watched" in r), default=None),
        "seconds": records[-1]["seconds"] if records else 0.0,
    }


def _check_tests(job: Job, data_dir: Path | None, learner: nn.Module) -> None:
    """Refuse an impossible test after the first window, and not after the last."""
    run = RunFolder(job.folder, data_dir=data_dir)
    with warnings.catch_warnings(action="ignore"):  # the tests themselves will give these warnings
        for test in job.tests:
            check_test(plan_test(run, Request(**test.model_dump())), learner)


def _start_worker(slot: int) -> None:
    """Set up a worker. `LOCAL_RANK` makes the device `auto` this slot's GPU, as under torchrun."""
    os.environ["LOCAL_RANK"] = str(slot)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """A worker that outlived a killed sweep would keep its run locked."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def in_processes(jobs: list[Job], data_dir: Path | None, at_a_time: int) -> Outcomes:
    """Run each job in its own process, so that killing one does not affect the others."""
    threads = max(1, torch.get_num_threads() // at_a_time)
    context = multiprocessing.get_context("spawn")
    free_slots: SimpleQueue[int] = SimpleQueue()
    for slot in range(at_a_time):
        free_slots.put(slot)

    def in_a_process(job: Job) -> Any:
        slot = free_slots.get()
        try:
            with ProcessPoolExecutor(1, context, _start_worker, (slot,)) as process:
                return process.submit(train_and_test, job, data_dir, threads).result()
        finally:
            free_slots.put(slot)

    pool = ThreadPoolExecutor(at_a_time)
    try:
        running = {pool.submit(in_a_process, job): job for job in jobs}
        for future in as_completed(running):
            yield running[future], future.exception() or future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def train_in_cohorts(jobs: list[Job], data_dir: Path | None, tell: Callable[[str], None]) -> None:
    """Train together the runs that can be.

    The caller tests them and trains the rest. That includes a run that failed here, whose error is
    then reported as usual.
    """
    alike, alone = defaultdict(list), Counter[str]()
    for job in jobs:
        if reason := why_alone(job.config):
            alone[reason] += 1
        else:
            alike[cohort_key(job.config)].append(job)
    for reason, count in alone.items():
        tell(f"{count} run(s) train alone: {reason}")
    context = multiprocessing.get_context("spawn")
    for group in alike.values():
        for first in range(0, len(group), _LARGEST_COHORT):
            cohort = group[first : first + _LARGEST_COHORT]
            tell(f"{len(cohort)} run(s) train together")
            with ProcessPoolExecutor(1, context, _start_worker, (0,)) as process:
                error = process.submit(train_cohort, cohort, data_dir).exception()
            if error:
                log = cohort[0].result.with_suffix(".together.txt")
                write_text(log, "".join(traceback.format_exception(error)))
                tell(f"they go on alone, since that failed: {error}; see {log}")


def train_cohort(jobs: list[Job], data_dir: Path | None) -> None:
    with ExitStack() as runs:
        recorders = []
        for job in jobs:
            with suppress(InputError):
                run = open_run(job.config, job.folder, data_dir, resume=True)
                trainer, recorder = runs.enter_context(run)
                assert recorder
                _check_tests(job, data_dir, trainer.learner)
                recorders.append(recorder)
        train_together(recorders)


def on_ray(jobs: list[Job], data_dir: Path | None, address: str) -> Outcomes:
    """Each run takes one GPU if the cluster has any, else one core."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray", "ray")
    ray.init(address=address, log_to_driver=False)
    try:
        remote = ray.remote(num_gpus=int("GPU" in ray.cluster_resources()))(train_and_test)
        running = {remote.remote(job, data_dir, None).future(): job for job in jobs}
        for future in as_completed(running):
            yield running[future], future.exception() or future.result()
    finally:
        ray.shutdown()
