"""A sweep's results as CSV: one row for each config, setting and test."""

import csv
import io
import json
import statistics
from typing import Any

from metacl.storage import read_json
from metacl.tables import spreadsheet_safe
from metacl.training.results.intervals import half_interval
from metacl.training.sweep.jobs import Job

_MEANS = ["validation", "watched", "seconds"]
_HEADER = ["config", "setting", "ways", "shots", "seeds", "failed", "accuracy", "ci95"]


def results_table(jobs: list[Job]) -> str:
    """The table as CSV. Intervals are over the seeds or, with one seed, over its episodes."""
    cells: dict[tuple[str, str], list[Job]] = {}
    for job in {(job.cell, job.result): job for job in jobs}.values():
        cells.setdefault(job.cell, []).append(job)
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow([*_HEADER, *_MEANS, "accuracies"])
    for (name, setting), members in cells.items():
        results = [read_json(job.result) for job in members if job.result.exists()]
        config = members[0].config
        for number, test in enumerate(members[0].tests):
            scores = [result["scores"][number] for result in results]
            accuracies = [score["accuracy"] for score in scores]
            interval = scores[0]["ci95"] if len(scores) == 1 else half_interval(accuracies)
            remark = "" if test.descriptions else " without descriptions"
            if none_rate := config.test_none_rate if test.none_rate is None else test.none_rate:
                remark += f" with {none_rate:.0%} none"
            ways, shots = config.test_size(test.ways, test.shots) or ("", "")
            if config.data.is_collection and test.shots is None:
                shots = " ".join(map(str, sorted(set(config.test_shot_choices))))
            table.writerow(
                [
                    *map(spreadsheet_safe, (name, (setting + remark).strip())),
                    ways,
                    shots,
                    len(results),
                    len(members) - len(results),
                    _mean(accuracies),
                    round(interval, 4) if scores else "",
                    *(_mean([result.get(key) for result in results]) for key in _MEANS),
                    json.dumps([round(accuracy, 4) for accuracy in accuracies]),
                ]
            )
    return text.getvalue()


def _mean(values: list[Any]) -> float | str:
    return round(statistics.fmean(values), 4) if values and None not in values else ""
