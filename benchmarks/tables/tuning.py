"""The tables of `python -m benchmarks.tuning`."""

from statistics import fmean

from benchmarks.common import stored
from benchmarks.tables.cells import Rows, signed
from benchmarks.tuning.tasks import SIZES


def gains() -> Rows:
    results = stored("tuning")
    yield ["tasks", "examples", "frozen", "gain of fine-tuning", "if the regression reads both"]
    for part, name in {"validation": "validation", "held-out": "test"}.items():
        for size in SIZES:
            if frozen := results.get(f"{part}/{size}/frozen"):
                gains = (_gain(f"{part}/{size}", h, "frozen") for h in ("default", "all columns"))
                yield [f"{len(frozen)} {name}", size, f"{100 * fmean(frozen.values()):.1f}", *gains]


def rates() -> Rows:
    yield ["examples", "a third of the rate", "three times the rate", "learned inner rates"]
    for size in SIZES:
        if f"validation/{size}/inner" in stored("tuning"):
            rates = "a third", "thrice", "inner"
            yield [size, *(_gain(f"validation/{size}", rate, "default") for rate in rates)]


def _gain(trials: str, contender: str, baseline: str) -> str:
    ours, theirs = (stored("tuning")[f"{trials}/{name}"] for name in (contender, baseline))
    return signed([ours[task] - theirs[task] for task in ours])
