"""Run the sweep on one thread, then print its table. Runs that are in the file are not repeated."""

import argparse
import tempfile
import warnings
from pathlib import Path

import torch

from benchmarks.common import RESULTS
from benchmarks.rates.problems import FULL, SHORT
from benchmarks.rates.sweep import CONTENDERS, SEEDS, ProblemSweep
from benchmarks.rates.training import SELF_TUNING
from benchmarks.tables import markdown
from benchmarks.tables.rates import accuracies, targets
from metacl.errors import MetaclWarning, require
from metacl.storage import read_json

SIZES = {
    "full": "six problems, scored on their test classes",
    "short": "the two policies on three small problems, scored on their validation classes",
    "smoke": "three steps of each contender on each problem, to see that all of them work",
}


def sweep(size: str, folder: Path) -> None:
    path = folder / f"rates-{size}.json"
    if size == "short":
        for name, problem in SHORT.items():
            runs = ProblemSweep(name, problem, path, ["validation"])
            runs.run("bounded")
            runs.run("paper")
        print(markdown(accuracies(read_json(path), "validation")))
        return

    for module, _ in SELF_TUNING.values():
        require(module, "rivals")
    # A smoke test stays off the test classes.
    parts = ["validation", "test"] if size == "full" else ["validation"]
    for name, problem in FULL.items():
        runs = ProblemSweep(name, problem if size == "full" else problem.tiny(), path, parts)
        for contender in CONTENDERS:
            runs.run(contender, SEEDS if size == "full" else SEEDS[:1])
    for table in (accuracies, targets):
        print(markdown(table(read_json(path), parts[-1])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rates", description=__doc__)
    meanings = "; ".join(f"{size}: {meaning}" for size, meaning in SIZES.items())
    parser.add_argument("size", nargs="?", default="full", choices=SIZES, help=meanings)
    size = parser.parse_args().size
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", MetaclWarning)
    with tempfile.TemporaryDirectory() as scratch:
        sweep(size, Path(scratch) if size == "smoke" else RESULTS)
