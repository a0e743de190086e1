"""The tables of docs/rates.md, from the results of `python -m benchmarks.rates`."""

from statistics import fmean
from typing import Any

from benchmarks.common import stored
from benchmarks.rates.sweep import CONTENDERS
from benchmarks.rates.training import SELF_TUNING
from benchmarks.tables.cells import Rows, signed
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


def targets() -> Rows:
    return judged(stored("rates"), stored("rates-cost"))


def judged(results: Results, costs: dict[str, dict[str, Any]]) -> Rows:
    """What the bounded policy should reach, in points of test accuracy unless said."""
    problems = [_best_rates(contenders) for contenders in results.values()]

    def leads(ours: str, rivals: list[str]) -> list[float]:
        """For each problem, over whichever of the rivals did best on validation."""
        chosen = [max((p[r] for r in rivals), key=_on_validation) for p in problems]
        pairs = zip(problems, chosen, strict=True)
        return [100 * (_mean(p[ours], "test") - _mean(rival, "test")) for p, rival in pairs]

    def row(target: str, figure: float, is_met: bool) -> list[str]:
        return [target, f"{figure:z.2f}", "yes" if is_met else "no"]

    yield ["target", "measured", "met"]
    tuned = leads("bounded", TUNED)
    yield row("mean lead over the tuned rival, at least 0", fmean(tuned), fmean(tuned) >= 0)
    yield row("worst lead over the tuned rival, at least -1", min(tuned), min(tuned) >= -1)
    for rival in SELF_TUNING:
        lead = fmean(leads("bounded", [rival]))
        yield row(f"mean lead over {rival}, above 0", lead, lead > 0)
    gap = max(map(abs, leads("bounded from 1e-6", ["bounded from 1e-4"])))
    yield row("largest gap between the two starts, at most 1", gap, gap <= 1)
    cost = max(each["bounded"] / each["Adam"] for each in costs.values())
    yield row("largest cost of a step over Adam's, at most 1.25 times", cost, cost <= 1.25)


def for_fit() -> Rows:
    result = stored("rates-for-fit")["fit"]
    by_hand, learned = result["hand-set"], result["learned"]
    yield ["the hand-set rate", "the LSTM's rates", f"gain, over {len(learned)} held-out sources"]
    gains = [ours - theirs for ours, theirs in zip(learned, by_hand, strict=True)]
    yield [f"{100 * fmean(by_hand):.1f}", f"{100 * fmean(learned):.1f}", signed(gains)]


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
