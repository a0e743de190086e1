"""Comparing settings: each one's mean over its seeds, and the differences between them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from metacl.training.results.intervals import (
    Difference,
    critical_t,
    half_interval,
    paired_difference,
)
from metacl.training.results.result import Conditions, Result, Trial

# With more settings in a test, each is compared only with the best, since pairs grow as the square.
_MOST_FOR_ALL_PAIRS = 20


@dataclass(frozen=True)
class Entry:
    """One setting in one test, with a trial for each of its seeds."""

    setting: str
    trials: Sequence[Trial]

    @property
    def results(self) -> list[Result]:
        return [trial.result for trial in self.trials]

    @property
    def accuracy(self) -> float:
        return fmean(result.accuracy for result in self.results)

    @property
    def ci95(self) -> float:
        """Over the seeds or, for one seed, over its episodes."""
        if len(self.trials) == 1:
            return self.results[0].ci95
        return half_interval(result.accuracy for result in self.results)


@dataclass(frozen=True)
class Pair:
    """Two settings in one test, of which `first` has the higher mean."""

    first: Entry
    second: Entry
    difference: Difference
    is_paired: bool

    @property
    def covers_seeds(self) -> bool:
        return min(len(self.first.trials), len(self.second.trials)) > 1

    @property
    def taken_over(self) -> str:
        """What the interval covers, in words."""
        units = "episodes" if self.first.results[0].conditions.ways else "rows"
        seeds = "seeds and " if self.covers_seeds else ""
        return f"{seeds}{'paired' if self.is_paired else 'unpaired'} {units}"


@dataclass(frozen=True)
class Ranking:
    """The settings that took one test, best first. The first pair is the best and the next."""

    test: str
    entries: list[Entry]
    pairs: list[Pair]

    @property
    def has_winner(self) -> bool:
        """Whether the best is ahead of every other by more than chance."""
        own_pairs = [pair for pair in self.pairs if pair.first is self.entries[0]]
        return all(pair.difference.is_significant for pair in own_pairs)


@dataclass(frozen=True)
class Comparison:
    """A ranking for each test.

    Attributes:
        count: the pairs in all the tests. The intervals hold for all of them together, so they
            also hold for a pair that was picked after the results were seen.
    """

    settings: list[str]
    rankings: list[Ranking]
    count: int


def compare(trials: Sequence[Trial]) -> Comparison:
    tests = {name: _entries(members) for name, members in _by_test(trials).items()}
    count = sum(math.comb(len(entries), 2) for entries in tests.values())
    rankings = []
    for name, entries in tests.items():
        pairs = [(entries[0], other) for other in entries[1:]]
        if len(entries) <= _MOST_FOR_ALL_PAIRS:
            pairs = list(combinations(entries, 2))
        rankings.append(Ranking(name, entries, [_pair(*pair, count) for pair in pairs]))
    return Comparison(list(dict.fromkeys(trial.setting for trial in trials)), rankings, count)


def _by_test(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """The trials with the same conditions and the same data, under a name for that test."""
    # Equal episodes are the same test, even where they came from a file or from reordered data.
    first_with: dict[str, Result] = {}
    tests: dict[tuple[Conditions, str], list[Trial]] = defaultdict(list)
    for trial in trials:
        result = trial.result
        like = first_with.setdefault(result.episodes or result.data, result)
        tests[result.conditions, like.data].append(trial)

    data_names = {result.data: result.data_name for result in first_with.values()}
    uses = Counter(data_names.values())
    named = {}
    for (conditions, data), members in tests.items():
        name = data_names[data] + (f" {data[:8]}" if uses[data_names[data]] > 1 else "")
        named[f"{name}, {conditions}" if len(data_names) > 1 else str(conditions)] = members
    return named


def _entries(trials: Sequence[Trial]) -> list[Entry]:
    """Best first. A run that was tested on several sets of episodes counts with the most shared."""
    takers = Counter(trial.result.episodes for trial in trials)

    def preference(trial: Trial) -> tuple[int, int, str]:
        return takers[trial.result.episodes], trial.result.count, trial.result.episodes or ""

    chosen = {(trial.setting, trial.run): trial for trial in sorted(trials, key=preference)}
    by_setting: dict[str, list[Trial]] = defaultdict(list)
    for trial in sorted(chosen.values(), key=lambda trial: trial.seed or 0):
        by_setting[trial.setting].append(trial)
    entries = [Entry(setting, own) for setting, own in by_setting.items()]
    return sorted(entries, key=lambda entry: -entry.accuracy)


def _pair(first: Entry, second: Entry, comparisons: int) -> Pair:
    episodes = {result.episodes for result in first.results + second.results}
    if len(episodes) > 1 or None in episodes:
        width = math.hypot(*(_own_half_width(entry, comparisons) for entry in (first, second)))
        return Pair(first, second, Difference(first.accuracy - second.accuracy, width), False)
    our_seeds, their_seeds = ([trial.seed for trial in entry.trials] for entry in (first, second))
    difference = paired_difference(
        [result.accuracies for result in first.results],
        [result.accuracies for result in second.results],
        comparisons,
        same_seeds=our_seeds == their_seeds,
        strata=first.results[0].strata,
    )
    return Pair(first, second, difference, True)


def _own_half_width(entry: Entry, comparisons: int) -> float:
    """Half the interval of one setting's mean, over both its seeds and its episodes."""
    degrees = min(result.count for result in entry.results) - 1
    if degrees < 1:
        return math.inf
    widening = critical_t(degrees, comparisons) / critical_t(degrees)
    over_episodes = widening * fmean(result.ci95 for result in entry.results)
    over_seeds = half_interval((result.accuracy for result in entry.results), comparisons)
    return math.hypot(over_seeds, over_episodes)
