import pytest
import torch
from sklearn.linear_model import Ridge

from metacl.learners import RidgeRegression


def by_scikit_learn(support, queries):
    labels = torch.block_diag(*(torch.ones(len(examples), 1) for examples in support))
    fitted = Ridge(0.5, fit_intercept=False).fit(torch.cat(support).numpy(), labels.numpy())
    return 2 * torch.from_numpy(fitted.predict(queries.numpy()))


@pytest.mark.parametrize("width", [4, 30], ids=["more examples", "more features"])
def test_ridge_regression_matches_scikit_learn(width):
    learner = RidgeRegression(None, penalty=0.5, scale=2).double()
    support, queries, words = (
        torch.randn(2, *shape, width).double() for shape in [(3, 2), (5,), (3,)]
    )
    words[:, 1] = 0
    joined = [torch.cat([support[1, c], words[1, c : c + 1 - c % 2]]) for c in range(3)]
    unequal = [support[0, 0], support[0, 1, :1], support[:, 2].flatten(0, 1)]
    for ours, examples in [
        (learner.score(support, queries)[1], [*support[1]]),
        (learner.score(support, queries, words)[1], joined),
        (learner.score_unequal([*support[1]], queries[1], words[1]), joined),
        (learner.score_unequal(unequal, queries[1]), unequal),
        (learner.score(support[:, :, :0], queries, words)[1], [*words[1, :, None]]),
    ]:
        torch.testing.assert_close(ours, by_scikit_learn(examples, queries[1]), atol=1e-6, rtol=0)
