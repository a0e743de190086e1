"""A sweep's results: one table of each config, setting and test, and the trials behind it."""

import csv
import io
import json
import statistics
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from metacl.outputs import FileOutput
from metacl.outputs.overlap import Reads
from metacl.storage import read_json, reading
from metacl.store.migrations.sweep_results import trials_in_table
from metacl.tables import spreadsheet_safe
from metacl.training.results.comparisons import Entry, compare
from metacl.training.results.paper_tables import TABLE_FORMATS, starts_with
from metacl.training.results.result import Conditions, Result, Trial
from metacl.training.sweep.jobs import Job, SweepTest

TABLE, TRIALS = "results.csv", "trials.json"
_COMPARISONS = ["differences.csv", "results.md", "results.tex"]
_TRIALS = TypeAdapter(list[Trial])
_HEADER = ["config", "setting", "ways", "shots", "seeds", "failed", "accuracy", "ci95"]
_MEANS = ["validation", "watched", "seconds"]
# Each file of the summary, with how it starts.
_STARTS = {
    TABLE: "config,setting,",
    TRIALS: "[",
    **{name: TABLE_FORMATS[Path(name).suffix].start for name in _COMPARISONS},
}


def summary_outputs(folder: Path, reads: Reads = ()) -> dict[str, FileOutput]:
    """Refuses a folder in which the summary would replace an input, or anything but a summary."""
    reads = list(dict.fromkeys(reads))
    return {
        name: FileOutput(folder / name, reads, "a sweep's table", partial(starts_with, start))
        for name, start in _STARTS.items()
    }


def write_summary(jobs: list[Job], outputs: dict[str, FileOutput]) -> None:
    jobs = list({(job.cell, job.result): job for job in jobs}.values())
    trials = [trial for job in jobs for trial in _trials(job)]
    comparison = compare(trials)
    texts = {TABLE: _results_table(jobs), TRIALS: _TRIALS.dump_json(trials).decode()}
    texts |= {name: TABLE_FORMATS[Path(name).suffix].write(comparison) for name in _COMPARISONS}
    for name, text in texts.items():
        with outputs[name].writing() as draft:
            draft.write_text(text, encoding="utf-8")


def read_trials(folder: Path) -> list[Trial]:
    """The trials of a sweep's folder."""
    if (folder / TRIALS).exists():
        with reading(folder / TRIALS):
            return _TRIALS.validate_json((folder / TRIALS).read_bytes())
    with reading(folder / TABLE):
        return _TRIALS.validate_python(trials_in_table(folder / TABLE))


def _trials(job: Job) -> list[Trial]:
    """One for each of the job's tests, or none if it has not finished."""
    if not job.result.exists():
        return []
    config, outcome, trials = job.config, read_json(job.result), []
    with reading(job.result):
        for test, score in zip(job.tests, outcome["scores"], strict=True):
            # Release 0.2 stored only the figures, and the job tells what they were measured on.
            data = outcome.get("data", {}).get("test", job.cell[0])
            basis = {
                "conditions": _asked(job, test),
                "data": data,
                "data_name": config.data.test_name,
            }
            result, setting = Result(**basis | score), " ".join(job.cell).strip()
            trials.append(
                Trial(setting=setting, run=job.folder.name, seed=config.seed, result=result)
            )
    return trials


def _asked(job: Job, test: SweepTest) -> Conditions:
    config = job.config
    size = config.test_size(test.ways, test.shots)
    shots = [size[1]] if size else []
    if config.data.is_collection and test.shots is None:
        shots = sorted(set(config.test_shot_choices))
    return Conditions(
        ways=size[0] if size else None,
        shots=tuple(shots),
        none_rate=config.test_none_rate if test.none_rate is None else test.none_rate,
        descriptions=test.descriptions,
    )


def _results_table(jobs: list[Job]) -> str:
    """As CSV. `accuracies` has one for each of `of_seeds`, and null for a seed that failed."""
    cells: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        cells[job.cell].append(job)
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow([*_HEADER, *_MEANS, "accuracies", "of_seeds", "accuracy_before"])
    for members in cells.values():
        table.writerows(_rows(members))
    return text.getvalue()


def _rows(members: list[Job]) -> list[list[Any]]:
    """A row for each test of jobs that differ only in their seeds."""
    (name, setting), seeds = members[0].cell, [job.config.seed for job in members]
    outcomes = [read_json(job.result) for job in members if job.result.exists()]
    finished = list(filter(None, map(_trials, members)))
    rows = []
    for number, test in enumerate(members[0].tests):
        asked, entry = _asked(members[0], test), Entry(setting, [each[number] for each in finished])
        remark = "" if asked.descriptions else " without descriptions"
        if asked.none_rate:
            remark += f" with {asked.none_rate:.0%} none"
        by_seed = {trial.seed: round(trial.result.accuracy, 4) for trial in entry.trials}
        rows.append(
            [
                *map(spreadsheet_safe, (name, (setting + remark).strip())),
                asked.ways,
                " ".join(map(str, asked.shots)),
                len(finished),
                len(members) - len(finished),
                *((round(entry.accuracy, 4), round(entry.ci95, 4)) if finished else ("", "")),
                *(_mean([outcome.get(key) for outcome in outcomes]) for key in _MEANS),
                json.dumps([by_seed.get(seed) for seed in seeds]),
                json.dumps(seeds),
                _mean([result.accuracy_before for result in entry.results]),
            ]
        )
    return rows


def _mean(values: list[Any]) -> float | str:
    return round(statistics.fmean(values), 4) if values and None not in values else ""
