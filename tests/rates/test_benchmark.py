"""The rates' benchmark chooses on validation, resumes, and compares its contenders rightly."""

import json

from benchmarks.rates import sweep
from benchmarks.rates.problems import PROBLEMS, Problem
from benchmarks.tables.rates import leads_in


def test_every_problem_is_a_valid_config():
    for problem in PROBLEMS.values():
        rates = [problem.config(keys, seed=1).rates for keys in sweep.LEARNED.values()]
        assert {(each.mode, each.gradient, each.window) for each in rates} == {
            ("online", "first-order", 10)
        }


def test_only_the_best_rate_gets_more_seeds_and_no_run_is_repeated(toy_config, tmp_path):
    problem = Problem(str(toy_config), {"steps": 20}, sgd_rates=(1e-9, 0.01))
    path = tmp_path / "results.json"
    sweep.ProblemSweep("toy", problem, path, ["validation"]).run("SGD", seeds=[1, 2])
    results = json.loads(path.read_text())
    worse, better = sorted(results["toy"].values(), key=lambda runs: runs["1"]["validation"])
    assert worse["1"]["validation"][0] < better["1"]["validation"][0]
    assert (list(worse), list(better)) == (["1"], ["1", "2"])
    cannot_run = Problem("no such config", {}, sgd_rates=problem.sgd_rates)
    sweep.ProblemSweep("toy", cannot_run, path, ["validation"]).run("SGD", seeds=[1, 2])
    assert json.loads(path.read_text()) == results


def test_the_tuned_rival_is_chosen_on_validation_and_compared_on_test():
    def runs(validation, test):
        return {"1": {"validation": [validation, 0], "test": [test, 0]}}

    problem = {name: runs(0.5, 0.5) for name in sweep.CONTENDERS if name not in ("SGD", "AdamW")}
    problem |= {
        "bounded": runs(0.7, 0.7),
        "SGD at 0.1": runs(0.6, 0.9),
        "AdamW at 0.1": runs(0.5, 0.95),
        "AdamW at 0.01": runs(0.8, 0.705),
    }
    problems = {"hard": problem, "easy": problem | {"bounded": runs(0.7, 0.8)}}
    costs = {"hard": {"bounded": 13, "Adam": 10}, "easy": {"bounded": 11, "Adam": 10}}
    _, tuned, *untuned, cost = (row[1:] for row in leads_in(problems, costs))
    assert tuned == ["+4.5", "-0.5"]
    assert untuned == [["+25.0", "+20.0"]] * 3
    assert cost == ["1.20×", "1.30×"]
