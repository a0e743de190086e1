import numpy as np
import pytest
import torch
from scipy import special
from sklearn.linear_model import Ridge

from metacl import numerics

both = pytest.mark.parametrize("array", [np.array, torch.tensor])


@both
@pytest.mark.parametrize(("count", "width"), [(4, 9), (9, 4)])
def test_ridge_agrees_with_scikit_learn_and_gives_leave_one_out_errors(array, count, width):
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(count, width)), rng.normal(size=(count, 2))
    weights, peer = rng.uniform(0.5, 2, count), Ridge(0.7, fit_intercept=False)
    influence = np.asarray(numerics.ridge_influence(array(features), 0.7, array(weights)))
    coefficients = influence.T @ targets
    np.testing.assert_allclose(coefficients, peer.fit(features, targets, weights).coef_.T)
    error = (targets[0] - features[0] @ coefficients) / (1 - features[0] @ influence[0])
    without = peer.fit(features[1:], targets[1:], weights[1:]).predict(features[:1])[0]
    np.testing.assert_allclose(error, targets[0] - without)


@both
def test_softmax_and_sigmoid_agree_with_scipy_far_into_the_tails(array):
    logits = np.array([[-1000.0, -60, 0.5, 1000], [1, 2, 3, 4]])
    np.testing.assert_allclose(numerics.softmax(array(logits)), special.softmax(logits, 1))
    np.testing.assert_allclose(numerics.sigmoid(array(logits)), special.expit(logits), atol=1e-34)


@both
def test_sums_and_maxima_by_class_and_unit_length(array):
    rows, class_ids = array([[3.0, 4], [0, 0], [-6, 8]]), array([2, 0, 2])
    assert numerics.class_sums(rows, class_ids, 3).tolist() == [[0, 0], [0, 0], [-3, 12]]
    assert numerics.class_maxima(rows.T, class_ids, 3).tolist() == [[0, -1, 3], [0, -1, 8]]
    np.testing.assert_allclose(numerics.unit_length(rows), [[0.6, 0.8], [0, 0], [-0.6, 0.8]], 1e-6)
