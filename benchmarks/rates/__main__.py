"""Run the sweep on one thread. Runs that are in the results file are not repeated."""

import argparse
import warnings

import torch

from benchmarks.common import RESULTS
from benchmarks.rates.problems import PROBLEMS
from benchmarks.rates.sweep import CONTENDERS, ProblemSweep
from benchmarks.rates.training import SELF_TUNING
from metacl.errors import MetaclWarning, require

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rates", description=__doc__)
    parser.add_argument("--problem", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    parser.add_argument("--contender", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", MetaclWarning)
    for rival in SELF_TUNING.keys() & set(arguments.contender):
        require(SELF_TUNING[rival][0], "rivals")
    for name in arguments.problem:
        runs = ProblemSweep(name, PROBLEMS[name], RESULTS / "rates.json", ["validation", "test"])
        for contender in arguments.contender:
            runs.run(contender)
