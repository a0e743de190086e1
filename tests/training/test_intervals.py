import numpy as np
import pytest
import scipy.stats

from metacl.training.results.intervals import half_interval, paired_difference


def test_the_interval_of_a_mean_is_students():
    values = [0.2, 0.5, 0.6, 0.9]
    low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert half_interval(values) == pytest.approx((high - low) / 2)


@pytest.mark.parametrize("comparisons", [1, 6])
def test_one_source_of_variation_gives_scipys_paired_interval(comparisons):
    first, second = np.random.default_rng(0).random((2, 7))
    expected = scipy.stats.ttest_rel(first, second).confidence_interval(1 - 0.05 / comparisons)
    assert paired_difference(first, second, comparisons).interval == pytest.approx(expected)
    by_seed = (np.tile(each[:, None], 20) for each in (first, second))
    assert paired_difference(*by_seed, comparisons).interval == pytest.approx(expected)


def test_strata_weigh_the_mean_and_their_own_differences_add_no_width():
    found = paired_difference([0, 2, 10, 11, 12], np.zeros(5), strata=[(2, 0.75), (3, 0.25)])
    error = (0.75**2 * 2 / 2 + 0.25**2 * 1 / 3) ** 0.5
    assert found == pytest.approx((3.5, scipy.stats.t.ppf(0.975, 3) * error))


def test_one_episode_shows_nothing_and_unlike_shapes_are_refused():
    assert not paired_difference([1.0], [0.0]).is_significant
    with pytest.raises(ValueError, match="not paired"):
        paired_difference(np.zeros((3, 5)), np.zeros((1, 5)))


@pytest.mark.parametrize("same_seeds", [True, False])
@pytest.mark.parametrize(
    ("by_seed", "by_episode", "noise"), [(1, 0, 1), (0, 5, 1), (1, 4, 4), (0, 0, 1)]
)
def test_the_interval_covers_the_truth_whichever_source_is_largest(
    by_seed, by_episode, noise, same_seeds
):
    rng, trials, covered = np.random.default_rng(0), 600, 0
    for _ in range(trials):
        shared = rng.normal(0, 10, 50)
        first, second = (
            shared
            + rng.normal(0, by_seed, (seeds, 1))
            + rng.normal(0, by_episode, 50)
            + rng.normal(0, noise, (seeds, 50))
            for seeds in (3, 3 if same_seeds else 4)
        )
        covered += not paired_difference(first, second, same_seeds=same_seeds).is_significant
    assert 0.93 < covered / trials < 1
