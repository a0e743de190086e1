"""Which runs there are, and the results file that lets a stopped sweep go on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.common import machine
from benchmarks.rates.problems import Problem
from benchmarks.rates.training import SELF_TUNING, train_and_score
from metacl.storage import read_json, write_json
from metacl.training.builders.splits import build_splits

SEEDS = (1, 2, 3)
LEARNED = {"bounded": {"policy": "bounded"}}
CONTENDERS = [*LEARNED, "SGD", "AdamW", *SELF_TUNING]


class ProblemSweep:
    """One problem's runs. The file holds {problem: {contender: {seed: result}}}.

    Args:
        parts: the parts of the data to score on. Rates are always chosen on `validation`.
    """

    def __init__(self, name: str, problem: Problem, path: Path, parts: list[str]) -> None:
        self.name, self.problem, self.path, self.parts = name, problem, path, parts
        self._splits: Any = None

    def run(self, contender: str, seeds: Sequence[int] = SEEDS) -> None:
        for seed in seeds:
            if contender in LEARNED:
                self._result(contender, seed, LEARNED[contender])
            elif contender in SELF_TUNING:
                self._result(contender, seed, {"kind": "sgd"}, rival=contender)
            else:
                self._at_rate(contender, self._best_rate(contender), seed)

    def _best_rate(self, optimizer: str) -> float:
        rates = self.problem.sgd_rates if optimizer == "SGD" else self.problem.adamw_rates
        return max(rates, key=lambda r: self._at_rate(optimizer, r, SEEDS[0])["validation"][0])

    def _at_rate(self, optimizer: str, rate: float, seed: int) -> dict[str, Any]:
        rates = {"kind": optimizer, "initial": rate, "decay": True}
        return self._result(f"{optimizer} at {rate:g}", seed, rates)

    def _result(
        self, contender: str, seed: int, rates: dict[str, Any], rival: str | None = None
    ) -> dict[str, Any]:
        runs = self._stored().get(self.name, {}).get(contender, {})
        if str(seed) not in runs:
            config = self.problem.config(rates, seed)
            # These data sets are split by classes, which no seed changes.
            self._splits = self._splits or build_splits(config.data, seed)
            result = train_and_score(config, self._splits, self.parts, rival)
            print(f"{self.name}: {contender}, seed {seed}: {result['validation']}", flush=True)
            # Read again, since another process may be running other problems.
            results = self._stored()
            runs = results.setdefault(self.name, {}).setdefault(contender, {})
            runs[str(seed)] = result | {"processor": machine()["processor"]}
            write_json(self.path, results)
        return runs[str(seed)]

    def _stored(self) -> dict[str, Any]:
        return read_json(self.path) if self.path.exists() else {}
