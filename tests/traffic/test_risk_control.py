import numpy as np
import pytest
from scipy import stats

from metacl.traffic.risk_control import answers_needed, fewest_answers, lowest_threshold


@pytest.mark.parametrize("errors", [0, 1, 7, 300])
def test_the_fewest_answers_are_those_of_the_exact_binomial_test(errors):
    count = fewest_answers(0.95, 0.9, errors)
    assert stats.binom.cdf(errors, count, 0.05) <= 0.1 < stats.binom.cdf(errors, count - 1, 0.05)


@pytest.mark.parametrize("rows", [100, 1000])
def test_a_promise_is_broken_in_at_most_a_tenth_of_draws(rows):
    # Confidences are uniform, and the error rate rises from 0 to 0.2 as they fall. So the
    # precision above a threshold t is 0.9 + 0.1 * t, which is 0.95 at a half.
    rng, thresholds = np.random.default_rng(0), []
    for _ in range(200):
        confidences = rng.random(rows)
        is_right = rng.random(rows) < 0.8 + 0.2 * confidences
        thresholds.append(lowest_threshold(confidences, is_right, 0.95, 0.9))
    found = np.array([each for each in thresholds if each is not None])
    assert (found < 0.5).sum() <= 20
    assert len(found) > (150 if rows == 1000 else 10)


def test_tied_answers_pass_or_fail_together():
    is_right = np.arange(200) < 150
    assert lowest_threshold(np.ones(200), is_right, 0.95, 0.9) is None
    assert lowest_threshold(np.where(is_right, 0.9, 0.4), is_right, 0.95, 0.9) == 0.9


def test_more_answers_are_asked_for_only_where_they_could_help():
    confidences = np.linspace(1, 0, 100)
    assert 100 < answers_needed(confidences, np.arange(100) % 30 != 15, 0.95, 0.9) < 5000
    assert answers_needed(confidences, np.arange(100) % 2 == 1, 0.95, 0.9) is None
