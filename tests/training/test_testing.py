import pytest
import torch
from torch import nn

from metacl.data import Corpus
from metacl.learners import HybridAttention, Prototypical, TripletNetwork
from metacl.training.scoring import EpisodeTest, RowTest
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
def test_embedding_each_text_once_gives_the_plain_score(build):
    plain = toys.corpus()
    corpus = Corpus(plain.texts, plain.labels, {"class1": "w23 w24", "class2": "w26"})
    learner, (train, test) = build(toys.glove()).double(), corpus.draw(3, seed=0)
    for each in (EpisodeTest.draw(corpus, ways=4, shots=3, count=40), RowTest(train, test)):
        assert each.score(learner).record() == pytest.approx(each.score(Opaque(learner)).record())
    assert learner.training


def test_classes_of_unequal_size_keep_their_true_prototypes():
    class Numbers(Prototypical):
        def embed(self, texts):
            return torch.tensor([[float(text)] for text in texts])

    # The prototypes are 10 and 3, so the border is at 6.5.
    train = Corpus(["9", "0", "10", "6", "11"], "babab")
    assert RowTest(train, Corpus(["6.4", "6.6"], "ab")).score(Numbers(None)).accuracy == 1


def test_a_metric_learner_embeds_each_text_once():
    learner, corpus, embedded = Prototypical(toys.glove()), toys.corpus(), []
    learner.encoder.register_forward_pre_hook(lambda _, inputs: embedded.extend(inputs[0]))
    EpisodeTest.draw(corpus, ways=4, shots=3, count=40).score(learner)
    assert sorted(embedded) == sorted(corpus.texts)
