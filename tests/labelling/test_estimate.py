import numpy as np
import pytest
from sklearn import linear_model

from metacl.labelling.page.estimate import Ridge, estimate, random_sample


def labelled(count, classes, signal, seed=0):
    rng = np.random.default_rng(seed)
    targets = np.eye(classes)[rng.integers(classes, size=count)]
    centres = np.random.default_rng(99).normal(size=(classes, 40))
    points = signal * targets @ centres + rng.normal(size=(count, 40))
    return Ridge(points / np.linalg.norm(points, axis=1, keepdims=True), targets)


def no_names(classes):
    return Ridge(np.zeros((0, 40)), np.zeros((0, classes)))


def test_ridge_and_its_held_out_scores_match_scikit_learn():
    model, peer = labelled(30, 3, 1), linear_model.Ridge(0.7, fit_intercept=False)
    for row in (0, 17):
        rest = Ridge(np.delete(model.points, row, 0), np.delete(model.targets, row, 0))
        expected = peer.fit(rest.points, rest.targets).predict(model.points[[row]])
        np.testing.assert_allclose(rest.scores(model.points[[row]]), expected)
        np.testing.assert_allclose(model.held_out_scores()[[row]], expected)


def test_the_sample_is_the_start_of_the_shuffled_file():
    assert random_sample("abcdefgh", dict.fromkeys("abdh")) == ["a", "b", "d"]


@pytest.mark.parametrize("signal", [0, 0.3])
def test_the_interval_holds_the_accuracy_on_new_rows(signal):
    model, new = labelled(200, 4, signal), labelled(4000, 4, signal, seed=1)
    truth = (model.scores(new.points).argmax(1) == new.targets.argmax(1)).mean()
    found = estimate(model, no_names(4), np.arange(0, 200, 2))
    assert found.low < truth < found.high
    assert found.high - found.low < 0.2
    assert [size for size, _ in found.curve] == [25, 50, 100, 200]


def test_a_class_that_was_named_after_its_only_row_counts_as_a_miss():
    each_its_own = Ridge(np.eye(40)[:12], np.eye(12))
    assert estimate(each_its_own, each_its_own, np.arange(12)).accuracy == 0


@pytest.mark.parametrize(
    ("rows", "classes", "tested", "trend"),
    [(80, 30, 80, "rising"), (400, 3, 100, "flat"), (400, 3, 12, "unclear")],
)
def test_whether_more_labels_help(rows, classes, tested, trend):
    assert estimate(labelled(rows, classes, 2), no_names(classes), np.arange(tested)).trend == trend


def test_a_few_rows_give_no_estimate():
    assert estimate(labelled(50, 3, 2), no_names(3), np.arange(9)) is None
