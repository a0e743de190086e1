"""Encoders and settings that once failed, or trained wrongly in silence."""

import copy

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from metacl import InputError, load_config, meta_train
from metacl.data import Corpus
from metacl.episodes import Curriculum, Stage, TripletSampler
from metacl.learners import LEARNERS, Prototypical, TripletNetwork
from metacl.rates import FixedRates
from metacl.training.loop import Trainer
from tests import toys

ADAPTING = [
    ("maml", {"inner_steps": 2}),
    ("maml", {"first_order": True}),
    ("proto-maml", {}),
    ("bert", {"inner_rate": 0.01}),
    ("l2l", {}),
]


class TwoLayers(nn.Module):
    def __init__(self, run=lambda layer, inputs: layer(inputs)):
        super().__init__()
        self.words, self.run = nn.Linear(len(toys.WORDS), 6), run
        self.square, self.twin = nn.Linear(6, 6), nn.Linear(6, 6)
        self.twin.weight = self.square.weight

    def forward(self, texts):
        counts = torch.tensor([[float(w in t.split()) for w in toys.WORDS] for t in texts])
        return self.twin(self.run(self.square, self.words(counts).tanh()).tanh())


@pytest.mark.parametrize(("kind", "settings"), ADAPTING, ids=str)
def test_a_layer_with_two_names_trains_as_with_one(request, kind, settings):
    if kind == "l2l":
        request.getfixturevalue("l2l")
    plain = TwoLayers()
    aliased = copy.deepcopy(plain)
    aliased.alias = aliased.words
    for encoder in (plain, aliased):
        for seed in (0, 1):
            LEARNERS[kind](encoder, **settings)(toys.episode(seed=seed)).loss.backward()
    torch.testing.assert_close(toys.gradients(aliased), toys.gradients(plain))


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize(("kind", "settings"), ADAPTING, ids=str)
def test_gradient_checkpointing_is_refused_in_an_inner_loop(request, kind, settings, reentrant):
    if kind == "l2l":
        request.getfixturevalue("l2l")
    encoder = TwoLayers(lambda layer, inputs: checkpoint(layer, inputs, use_reentrant=reentrant))
    with pytest.raises(InputError, match="turn checkpointing off"):
        LEARNERS[kind](encoder, **settings)(toys.episode())


def test_a_collapse_is_named_although_dropout_hides_it():
    learner = TripletNetwork(toys.glove(), hidden=8, size=4, dropout=0.4, miner="hardest")
    # Saturated units give every text one embedding, and dropout then scatters them.
    nn.init.constant_(learner.hidden[0].bias, 50)
    sampler = TripletSampler(Corpus(toys.corpus().texts, torch.randint(4, [120])))
    with pytest.warns(match="collapsed"):
        Trainer(
            learner, sampler, Curriculum([Stage()], 10), FixedRates(learner, "adam", 0.01)
        ).run()


def test_an_inner_rate_far_too_high_is_warned_of(toy_config, tmp_path):
    keys = {"learner": {"kind": "proto-maml", "inner_rate": 100}, "steps": 10, "rates.kind": "adam"}
    with pytest.warns(match="far above guessing.*inner_rate"):
        meta_train(load_config(toy_config, keys), tmp_path / "run")


@pytest.mark.parametrize("distance", ["squared", "euclidean", "cosine"])
@pytest.mark.parametrize("length", [0.1, 1, 10])
def test_a_query_equal_to_a_classs_example_and_description_wins(distance, length):
    learner = Prototypical(None, distance, descriptions=True)
    points = length * torch.tensor([[1.0, 0.0], [0.8, 0.6]])
    described = points * torch.tensor([[1], [0]])
    assert learner.score(points[:, None], points, described).argmax(1).tolist() == [0, 1]
