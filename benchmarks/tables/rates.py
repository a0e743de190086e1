"""The tables of `python -m benchmarks.rates`."""

from statistics import fmean
from typing import Any

from benchmarks.common import stored
from benchmarks.rates.sweep import CONTENDERS
from benchmarks.rates.training import SELF_TUNING
from benchmarks.tables.cells import Rows
from benchmarks.tables.results import spread

TUNED = ["SGD", "AdamW"]

# {seed: result} for one contender on one problem.
Runs = dict[str, dict[str, Any]]
Results = dict[str, dict[str, Runs]]


def accuracies() -> Rows:
    """A row for each contender. A tuned one has the rate that was chosen in brackets."""
    results = stored("rates")
    problems = [_best_rates(contenders) for contenders in results.values()]
    yield ["rates", *results, "mean"]
    for name in CONTENDERS:
        cells = [_cell(problem[name]) for problem in problems]
        if name in TUNED:
            rates = (_best_name(contenders, name).split()[-1] for contenders in results.values())
            cells = [f"{cell} ({rate})" for cell, rate in zip(cells, rates, strict=True)]
        yield [name, *cells, f"{100 * fmean(_mean(p[name], 'test') for p in problems):.1f}"]


def leads() -> Rows:
    return leads_in(stored("rates"), stored("rates-cost"))


def leads_in(results: Results, costs: dict[str, dict[str, Any]]) -> Rows:
    """The bounded policy against each rival, in points of test accuracy, over the problems."""
    problems = [_best_rates(contenders) for contenders in results.values()]

    def over(rivals: list[str]) -> list[float]:
        """For each problem, the lead over whichever of the rivals did best on validation."""
        chosen = [max((p[r] for r in rivals), key=_on_validation) for p in problems]
        pairs = zip(problems, chosen, strict=True)
        return [100 * (_mean(p["bounded"], "test") - _mean(rival, "test")) for p, rival in pairs]

    yield ["the bounded policy", "mean of the problems", "worst problem"]
    for name, rivals in ({"tuned SGD or AdamW": TUNED} | {r: [r] for r in SELF_TUNING}).items():
        yield [f"lead over {name}", *(f"{pick(over(rivals)):+z.1f}" for pick in (fmean, min))]
    ratios = [each["bounded"] / each["Adam"] for each in costs.values()]
    yield ["a step's time, over Adam's", *(f"{pick(ratios):.2f}×" for pick in (fmean, max))]


def _best_rates(contenders: dict[str, Runs]) -> dict[str, Runs]:
    """`SGD at 0.01` becomes `SGD`, if that rate was the best on validation with the first seed."""
    return {name: contenders[_best_name(contenders, name)] for name in CONTENDERS}


def _best_name(contenders: dict[str, Runs], name: str) -> str:
    tried = [each for each in contenders if each.partition(" at ")[0] == name]
    return max(tried, key=lambda each: contenders[each]["1"]["validation"][0])


def _mean(runs: Runs, part: str) -> float:
    return fmean(run[part][0] for run in runs.values())


def _on_validation(runs: Runs) -> float:
    return _mean(runs, "validation")


def _cell(runs: Runs) -> str:
    return spread([run["test"][0] for run in runs.values()])
