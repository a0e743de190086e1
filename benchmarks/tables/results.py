"""The table of `python -m benchmarks.learners`, and what several tables share."""

from statistics import fmean, stdev

from benchmarks.common import stored
from benchmarks.tables.cells import Rows, interval

SETS = {"banking77": "BANKING77", "clinc150": "CLINC150"}


def spread(accuracies: list[float]) -> str:
    return interval(fmean(accuracies), stdev(accuracies))


def learners() -> Rows:
    yield ["config", "test", "episodes", "before", "after", "seconds", "GB"]
    for name, row in sorted(stored("learners").items()):
        scores = [interval(*row[when]) for when in ("before", "after")]
        cost = [row["seconds"], f"{row['gigabytes']:.1f}"]
        yield [f"`{name}`", row["test"], row["episodes"], *scores, *cost]
