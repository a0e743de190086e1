import csv

import numpy as np
import pytest
import scipy.stats

from metacl.training.results.comparisons import compare
from metacl.training.results.intervals import half_interval, paired_difference
from metacl.training.results.paper_tables import as_csv, as_latex, as_markdown
from metacl.training.results.result import Conditions, Result, Trial
from tests.conftest import optional

SCORES = np.random.default_rng(0).random((6, 30))


def trial(setting, seed, scores, episodes="same", data="data", shots=1):
    result = Result(
        conditions=Conditions(ways=5, shots=[shots]),
        data=data,
        data_name=data,
        episodes=episodes,
        accuracy=np.mean(scores),
        ci95=half_interval(scores),
        count=len(scores),
        accuracies=list(scores),
    )
    return Trial(setting=setting, run=f"{setting}{seed}", seed=seed, result=result)


def only_pair(*trials):
    (ranking,) = compare(trials).rankings
    (pair,) = ranking.pairs
    return pair


def test_every_pair_of_every_test_counts_in_the_correction():
    trials = [trial(name, 0, SCORES[n] + n) for n, name in enumerate("abc")]
    trials += [trial(name, 0, SCORES[n + 3], "other", shots=5) for n, name in enumerate("ab")]
    comparison = compare(trials)
    best = comparison.rankings[0].pairs[0]
    assert (comparison.count, best.first.setting, best.second.setting) == (4, "c", "b")
    expected = scipy.stats.ttest_rel(SCORES[2] + 2, SCORES[1] + 1).confidence_interval(1 - 0.05 / 4)
    assert best.difference.interval == pytest.approx(expected)


@pytest.mark.parametrize(("seeds", "same_seeds"), [((2, 0, 1), True), ((0, 1, 7), False)])
def test_seeds_are_paired_by_their_numbers_and_only_if_all_match(seeds, same_seeds):
    ours = [trial("a", seed, SCORES[seed] + 1) for seed in range(3)]
    theirs = [trial("b", seed, SCORES[3 + seed % 5]) for seed in seeds]
    expected = paired_difference(SCORES[:3] + 1, SCORES[3:], same_seeds=same_seeds)
    assert only_pair(*ours, *theirs).difference == pytest.approx(expected)


def test_other_episodes_are_not_paired_and_other_data_is_not_compared():
    first, shifted = trial("a", 0, SCORES[0]), SCORES[0] - 0.01
    assert only_pair(first, trial("b", 0, shifted, data="a copy")).difference.is_significant
    unpaired = only_pair(first, trial("b", 0, shifted, "other"))
    welch = scipy.stats.ttest_ind(SCORES[0], shifted, equal_var=False).confidence_interval()
    assert not unpaired.is_paired
    assert unpaired.difference.half_width == pytest.approx((welch.high - welch.low) / 2, rel=0.03)
    assert compare([first, trial("b", 0, shifted, "other", "other data")]).count == 0


def test_a_run_with_two_sets_of_episodes_counts_with_the_shared_one():
    pair = only_pair(
        trial("a", 0, SCORES[0]), trial("a", 0, SCORES[:2].ravel(), "own"), trial("b", 0, SCORES[1])
    )
    assert pair.is_paired and not pair.covers_seeds


def test_equal_settings_seldom_get_any_false_difference():
    rng, studies, false_finds = np.random.default_rng(0), 150, 0
    for _ in range(studies):
        scores = rng.normal(0, 3, 20) + rng.normal(0, 1, (4, 3, 1)) + rng.normal(0, 1, (4, 3, 20))
        trials = [trial(str(n), seed, scores[n, seed]) for n, seed in np.ndindex(4, 3)]
        false_finds += any(p.difference.is_significant for p in compare(trials).rankings[0].pairs)
    assert false_finds / studies < 0.08


NAMES = ["=1+1", "a|b\n*c* <i>_d_ [e](f) \\", r"[x] 50% & \input{y} $z^2$ ~#"]
NAMED = compare([trial(name, 0, SCORES[0] - n) for n, name in enumerate(NAMES)])


def test_names_stay_text_in_markdown():
    tokens = optional("markdown_it").MarkdownIt().enable("table").parse(as_markdown(NAMED))
    cells = [token.children for token in tokens if token.type == "inline"]
    plain = ["".join(part.content for part in cell) for cell in cells]
    assert {name.replace("\n", " ") for name in NAMES} <= set(plain)
    assert {part.type for cell in cells for part in cell} == {"text", "strong_open", "strong_close"}


def test_names_stay_text_in_latex_and_in_a_spreadsheet():
    escaped = (
        r"{[}x{]} 50\% \& \textbackslash{}input\{y\} \$z\textasciicircum{}2\$ \textasciitilde{}\#"
    )
    assert f"\n{escaped} & " in as_latex(NAMED)
    rows = list(csv.DictReader(as_csv(NAMED).splitlines()))
    assert [row["first"] for row in rows[:2]] == ["'=1+1"] * 2
    assert [float(row["difference"]) for row in rows] == pytest.approx([1, 2, 1])
