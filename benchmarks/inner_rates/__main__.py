"""python -m benchmarks.inner_rates [WORD ...] runs what has no result yet, seed by seed.

Words select the runs whose key has one of them, such as "seed 1 / FewRel" or "cost".
"""

from itertools import product

import torch

from benchmarks.common import measure, score_once
from benchmarks.inner_rates.contenders import CONTENDERS
from benchmarks.inner_rates.cost import COSTS, step_cost
from benchmarks.inner_rates.problems import PROBLEMS
from benchmarks.inner_rates.runs import SEEDS, STUDY, key_of, train_and_test

if __name__ == "__main__":
    torch.set_num_threads(1)
    for run in product(SEEDS, PROBLEMS, CONTENDERS):
        score_once(STUDY, key_of(*run), train_and_test, *run)
    for name in COSTS:
        measure(f"{STUDY}-cost", f"cost / {name}", step_cost, name)
