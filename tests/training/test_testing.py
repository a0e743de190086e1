from dataclasses import astuple

import pytest
import scipy.stats
import torch
from torch import nn

from metacl.data import Corpus
from metacl.learners import HybridAttention, Prototypical, TripletNetwork
from metacl.training.runs.testing import (
    half_interval,
    score_episodes,
    score_rows,
    sharing_embeddings,
)
from tests import toys


class Opaque(nn.Module):
    """Hides that a learner is a MetricLearner, so that each episode is encoded anew."""

    def __init__(self, learner):
        super().__init__()
        self.learner = learner

    def forward(self, episode):
        return self.learner(episode)


@pytest.mark.parametrize(
    "build",
    [
        Prototypical,
        TripletNetwork,
        lambda encoder: Prototypical(encoder, "cosine", descriptions=True),
        lambda encoder: HybridAttention(encoder, shots=3),
    ],
)
def test_embedding_each_text_once_gives_the_plain_score(build, monkeypatch):
    monkeypatch.setattr("metacl.training.runs.testing._EPISODES_PER_DRAW", 16)
    plain = toys.corpus()
    corpus = Corpus(plain.texts, plain.labels, {"class1": "w23 w24", "class2": "w26"})
    learner, (train, test) = build(toys.glove()).double(), corpus.draw(3, seed=0)
    for score in (
        lambda model: score_episodes(model, corpus, ways=4, shots=3, episodes=40),
        lambda model: score_rows(model, train, test),
    ):
        assert astuple(score(learner)) == pytest.approx(astuple(score(Opaque(learner))))
    assert learner.training


def test_classes_of_unequal_size_keep_their_true_prototypes():
    class Numbers(Prototypical):
        def embed(self, texts):
            return torch.tensor([[float(text)] for text in texts])

    # The prototypes are 10 and 3, so the border is at 6.5.
    train = Corpus(["9", "0", "10", "6", "11"], "babab")
    assert score_rows(Numbers(None), train, Corpus(["6.4", "6.6"], "ab")).accuracy == 1


def test_the_interval_is_students():
    values = [0.2, 0.5, 0.6, 0.9]
    low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert half_interval(values) == pytest.approx((high - low) / 2)


def test_tests_that_share_embeddings_score_the_same_and_embed_each_text_once():
    learner, corpus, embedded = Prototypical(toys.glove()), toys.corpus(), []

    def scores():
        return [astuple(score_episodes(learner, corpus, 4, shots, 40)) for shots in (1, 3)]

    plain = scores()
    learner.encoder.register_forward_pre_hook(lambda _, inputs: embedded.extend(inputs[0]))
    with sharing_embeddings(learner):
        assert scores() == [pytest.approx(each) for each in plain]
    assert sorted(embedded) == sorted(set(corpus.texts))
    assert learner.embed(corpus.texts[:1]).requires_grad
