"""A grid of configs, overrides and seeds, on local processes or a Ray cluster."""

import traceback
from collections.abc import Callable
from pathlib import Path

from metacl.data.datasets.download import data_folder
from metacl.errors import InputError
from metacl.storage import write_json, write_text
from metacl.training.config.loading import named_files
from metacl.training.sweep.jobs import Sweep, SweepTest, on_present_data, unfold
from metacl.training.sweep.summary import TABLE, summary_outputs, write_summary
from metacl.training.sweep.workers import in_processes, on_ray, train_in_cohorts

__all__ = ["Sweep", "SweepTest", "run_sweep"]


def run_sweep(
    path: Path,
    folder: Path,
    data_dir: Path | None = None,
    jobs: int = 1,
    ray_address: str | None = None,
    tell: Callable[[str], None] = print,
    together: bool = False,
) -> tuple[Path, int]:
    """Run what is not finished, and write the table. Returns its path and the count of failures."""
    if together and ray_address:
        raise InputError("--together trains on this machine, so it cannot go with --ray")
    grid = list(unfold(path, folder.resolve()))
    reads: list[str | Path] = [path, *(file for job in grid for file in named_files(job.config))]
    outputs = summary_outputs(folder, reads)
    grid = on_present_data(grid, data_dir, tell)
    waiting = list({job.result: job for job in grid if not job.result.exists()}.values())
    tell(f"{sum(job.result.exists() for job in grid)} of {len(grid)} runs are finished")
    # A cluster's workers have neither our working folder nor our METACL_DATA.
    if data_dir := data_folder(data_dir):
        data_dir = data_dir.resolve()
    if together:
        train_in_cohorts(waiting, data_dir, tell)
    if ray_address:
        outcomes = on_ray(waiting, data_dir, ray_address)
    else:
        outcomes = in_processes(waiting, data_dir, jobs)
    failures = 0
    for job, outcome in outcomes:
        log = job.result.with_suffix(".error.txt")
        if isinstance(outcome, BaseException):
            failures += 1
            write_text(log, "".join(traceback.format_exception(outcome)))
            tell(f"{job} failed: {outcome}")
        else:
            write_json(job.result, outcome, indent=None)
            log.unlink(missing_ok=True)
            tell(f"{job}: accuracy {outcome['scores'][0]['accuracy']:.2%}")
    write_summary(grid, outputs)
    return folder / TABLE, failures
