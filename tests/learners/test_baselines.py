"""The baselines, against plain references and scikit-learn."""

import numpy as np
import pytest
import torch
from sklearn import linear_model

from metacl.encoders.base import evaluating
from metacl.episodes import Curriculum, EpisodeSampler, Stage
from metacl.learners import InductionNetwork, LogisticRegression, SoftKMeans
from metacl.learners.scoring import episode_logits
from metacl.learners.support import condition
from metacl.rates import FixedRates
from metacl.training.loop import Trainer
from tests import toys

CORPUS = toys.corpus()
EPISODE = EpisodeSampler(CORPUS, 3, 2, ways=4, none_rate=0.2)[0]
UNEQUAL = CORPUS.take([0, 1, 2, 3, 10, 20, 21])


def test_induction_follows_the_papers_algorithm():
    def squash(x):
        return x.norm() ** 2 / (1 + x.norm() ** 2) * x / x.norm()

    learner = InductionNetwork(toys.glove(), slices=7).double().eval()
    for weight in learner.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    support, queries = EPISODE.split(learner.encoder(EPISODE.texts))
    support, queries = support - support.mean((0, 1)), queries - support.mean((0, 1))
    slices = learner.tensor.weight.view(7, 12, 12)
    scores = torch.zeros(len(queries), 4, dtype=torch.float64)
    for i, examples in enumerate(support):
        votes, b = [squash(learner.transform(e)) for e in examples], [0.0] * 3
        for _ in range(3):
            d = torch.tensor(b, dtype=torch.float64).softmax(0)
            c = squash(sum(d[j] * votes[j] for j in range(3)))
            b = [b[j] + (votes[j] @ c).item() for j in range(3)]
        for q, query in enumerate(queries):
            v = torch.stack([query @ matrix @ c for matrix in slices]).relu()
            scores[q, i] = learner.relation(v).sigmoid()
    outcome = learner(EPISODE)
    torch.testing.assert_close(outcome.logits.sigmoid(), scores)
    wanted = (EPISODE.targets[:, None] == torch.arange(4)).double()
    torch.testing.assert_close(outcome.loss, (scores - wanted).square().sum())


@pytest.mark.parametrize("kind", [InductionNetwork, SoftKMeans])
def test_a_baseline_trains(kind):
    torch.manual_seed(0)
    learner = kind(toys.glove(hidden=32))
    episodes = list(EpisodeSampler(CORPUS, 3, seed=1, ways=5, episodes=20))

    def loss():
        with evaluating(learner):
            return sum(learner(episode).loss for episode in episodes)

    before = loss()
    rates = FixedRates(learner, "adam", 0.003)
    Trainer(learner, EpisodeSampler(CORPUS, 3), Curriculum([Stage(5)], 100), rates).run()
    assert loss() < 0.7 * before


def plain_soft_kmeans(support, queries, iterations):
    def logits(means):
        return np.array([[-((q - mean) ** 2).sum() for mean in means] for q in queries])

    means = [examples.mean(0) for examples in support]
    for _ in range(iterations):
        shares = np.exp(logits(means)) / np.exp(logits(means)).sum(1, keepdims=True)
        means = [
            np.average([*examples, *queries], 0, [1] * len(examples) + [*shares[:, c]])
            for c, examples in enumerate(support)
        ]
    return logits(means)


@pytest.mark.parametrize("iterations", [0, 1, 3])
def test_soft_kmeans_matches_a_plain_one_on_equal_and_unequal_classes(iterations):
    with evaluating(learner := SoftKMeans(toys.glove(), iterations).double()):
        support, queries = (part.numpy() for part in EPISODE.split(learner.embed(EPISODE.texts)))
        expected = plain_soft_kmeans(support, queries, iterations)
        np.testing.assert_allclose(learner(EPISODE).logits, expected, atol=1e-8)
        expected = plain_soft_kmeans(
            np.split(learner.embed(UNEQUAL.texts).numpy(), [4, 5]), queries, iterations
        )
        found = condition(learner, UNEQUAL)(EPISODE.queries)
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("penalty", [1.0, 0.01])
def test_logistic_regression_gives_scikit_learns_probabilities(penalty):
    def expected(texts, labels, queries):
        peer = linear_model.LogisticRegression(C=1 / penalty, tol=1e-8, max_iter=1000)
        peer.fit(learner.embed(texts).double(), labels)
        return peer.predict_proba(learner.embed(queries).double())

    episodes = list(EpisodeSampler(CORPUS, 3, ways=4, episodes=5))
    with evaluating(learner := LogisticRegression(toys.glove(), penalty)):
        (stacked,) = episode_logits(learner, episodes)
        for logits, e in zip(stacked, episodes, strict=True):
            wanted = expected(e.support, e.support_labels, e.queries)
            np.testing.assert_allclose(logits.softmax(1), wanted, atol=1e-4)
        found = condition(learner, UNEQUAL)(EPISODE.queries).softmax(1)
        wanted = expected(UNEQUAL.texts, UNEQUAL.class_ids, EPISODE.queries)
        np.testing.assert_allclose(found, wanted, atol=1e-4)
    assert [name for name, w in learner.named_parameters() if w.requires_grad] == ["log_scale"]
