"""The tables of docs/rates.md, from the results of `python -m benchmarks.rates`."""

from statistics import fmean
from typing import Any

from benchmarks.common import stored
from benchmarks.tables.cells import Rows, interval, signed
from metacl.training.testing import half_interval

# {seed: result} for one contender on one problem.
Runs = dict[str, dict[str, Any]]
Results = dict[str, dict[str, Runs]]


def short() -> Rows:
    return accuracies(stored("rates-short"), "validation")


def accuracies(results: Results, part: str) -> Rows:
    """A row for each contender, and the bounded policy's gain, paired by seed."""
    problems = [_best_rates(contenders) for contenders in results.values()]
    yield ["rates", *results]
    for name in problems[0]:
        yield [name, *(_cell(problem[name], part) for problem in problems)]
    yield ["bounded minus paper", *(_gain(p["bounded"], p["paper"], part) for p in problems)]


def targets(results: Results, part: str) -> Rows:
    """What the bounded policy should reach, in points of accuracy unless said."""
    problems = [_best_rates(contenders) for contenders in results.values()]

    def leads(ours: str, rivals: list[str]) -> list[float]:
        """For each problem, over whichever of the rivals did best on validation."""
        chosen = [max((p[r] for r in rivals), key=_on_validation) for p in problems]
        pairs = zip(problems, chosen, strict=True)
        return [100 * (_mean(p[ours], part) - _mean(rival, part)) for p, rival in pairs]

    def row(target: str, figure: float, is_met: bool) -> list[str]:
        return [target, f"{figure:z.2f}", "yes" if is_met else "no"]

    yield ["target", "measured", "met"]
    tuned = leads("bounded", ["SGD", "AdamW"])
    yield row("mean lead over the tuned rival, at least 0", fmean(tuned), fmean(tuned) >= 0)
    yield row("worst lead over the tuned rival, at least -1", min(tuned), min(tuned) >= -1)
    for rival in ("Prodigy", "L-DoG", "Schedule-Free"):
        lead = fmean(leads("bounded", [rival]))
        yield row(f"mean lead over {rival}, above 0", lead, lead > 0)
    gap = max(map(abs, leads("bounded from 1e-6", ["bounded from 1e-4"])))
    yield row("largest gap between the two starts, at most 1", gap, gap <= 1)
    cost = max(map(_cost, problems))
    yield row("largest cost of a step over Adam's, at most 1.25 times", cost, cost <= 1.25)


def _best_rates(contenders: dict[str, Runs]) -> dict[str, Runs]:
    """`SGD at 0.01` becomes `SGD`, if that rate was the best on validation with the first seed."""
    tried: dict[str, list[Runs]] = {}
    for name, runs in contenders.items():
        tried.setdefault(name.partition(" at ")[0], []).append(runs)
    return {
        name: max(each, key=lambda runs: runs[min(runs)]["validation"][0])
        for name, each in tried.items()
    }


def _mean(runs: Runs, part: str) -> float:
    return fmean(run[part][0] for run in runs.values())


def _on_validation(runs: Runs) -> float:
    return _mean(runs, "validation")


def _cell(runs: Runs, part: str) -> str:
    scores = [run[part] for run in runs.values()]
    if len(scores) == 1:
        return interval(*scores[0])
    return interval(_mean(runs, part), half_interval(accuracy for accuracy, _ in scores))


def _gain(ours: Runs, theirs: Runs, part: str) -> str:
    return signed([ours[seed][part][0] - theirs[seed][part][0] for seed in ours])


def _cost(problem: dict[str, Runs]) -> float:
    ours, adam = (
        fmean(run["core_seconds"] / run["steps"] for run in problem[name].values())
        for name in ("bounded", "Adam")
    )
    return ours / adam
