import sys
from functools import partial

import pytest
import torch
from torch import nn

from metacl.encoders import FrozenEncoder, TransformerEncoder
from metacl.episodes import Curriculum, Stage, TasksetSampler
from metacl.errors import InputError
from metacl.learners import LEARNERS, MAML, Outcome, Prototypical, check_learner
from metacl.rates import LearnedRates, TaskDifficulty
from metacl.rates.groups import layer_groups
from metacl.training.loop import Trainer
from tests import toys

CORPUS = toys.corpus(spans=True)
VARIANTS = [
    *((kind, {}) for kind in LEARNERS if kind not in ("hatt", "cross-entropy", "pair")),
    ("hatt", {"shots": 2}),
    ("cross-entropy", {"classes": CORPUS.classes}),
    ("maml", {"first_order": True}),
    ("maml", {"head_only": True}),
    ("l2l", {"algorithm": "MetaSGD", "inner_steps": 2}),
    ("l2l", {"algorithm": "GBML", "inner_steps": 2}),
    *(("l2l", {"wraps": wrapped}) for wrapped in ("proto", "mlman", "bert")),
]


@pytest.mark.parametrize("encoder", ["glove", "transformer"])
@pytest.mark.parametrize(("kind", "settings"), VARIANTS, ids=str)
def test_every_learner_keeps_the_contract(request, bert, encoder, kind, settings):
    if kind.startswith("l2l"):
        request.getfixturevalue("l2l")
    make = toys.glove if encoder == "glove" else partial(TransformerEncoder, bert)
    check_learner(lambda: LEARNERS[kind](make(relations=True), **settings), CORPUS)


@pytest.mark.parametrize(
    "kind", [kind for kind in LEARNERS if kind not in ("cross-entropy", "pair")]
)
def test_every_few_shot_learner_takes_none_queries(request, kind):
    if kind.startswith("l2l"):
        request.getfixturevalue("l2l")
    settings = {"shots": 2} if kind == "hatt" else {}
    check_learner(lambda: LEARNERS[kind](toys.glove(), **settings), CORPUS, none_rate=0.5)


@pytest.mark.parametrize("none_rate", [0, 0.5])
def test_the_pair_learner_keeps_the_contract(bert, none_rate):
    encoder = partial(TransformerEncoder, bert, max_length=16, relations=True)
    check_learner(lambda: LEARNERS["pair"](encoder()), CORPUS, none_rate=none_rate)


@pytest.mark.parametrize("kind", ["mlman", "triplet"])
def test_learners_with_layers_of_their_own_take_a_frozen_encoder(bert, kind):
    check_learner(lambda: LEARNERS[kind](FrozenEncoder(TransformerEncoder(bert))), CORPUS)


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (lambda outcome, episode: tuple(outcome), "return an Outcome"),
        (lambda o, e: o._replace(logits=o.logits[:, :1]), "one logit for each class"),
        (lambda o, e: o._replace(embeddings=o.embeddings[1:]), "one embedding for each text"),
        (lambda o, e: o._replace(loss=o.loss * 0), "not all zero"),
        (lambda o, e: o._replace(logits=torch.eye(e.ways)[e.targets]), "queries' labels"),
        (lambda o, e: o._replace(logits=torch.rand_like(o.logits)), "same logits twice"),
    ],
)
def test_the_contract_names_the_broken_rule(spoil, rule):
    class Broken(Prototypical):
        def forward(self, episode):
            return spoil(super().forward(episode), episode)

    with pytest.raises(AssertionError, match=rule):
        check_learner(lambda: Broken(toys.glove()), CORPUS)


def test_layer_groups_hold_each_trainable_weight_once(bert):
    class Own(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder, self.head, self.drop = toys.glove(), nn.Linear(2, 2), nn.Dropout()
            self.scale = nn.Parameter(torch.ones(()))

    for model, names in [
        (Own(), ["words", "convolution", "head", "other"]),
        (Prototypical(TransformerEncoder(bert)), ["embeddings", "lower", "middle", "upper"]),
        (Prototypical(TransformerEncoder(bert, frozen_layers=1)), ["middle", "upper"]),
    ]:
        groups = layer_groups(model)
        assert list(groups) == names
        placed = sorted(id(weight) for group in groups.values() for weight in group)
        assert placed == sorted(id(w) for w in model.parameters() if w.requires_grad)


def test_maml_trains_with_frozen_and_unused_parameters():
    def build():
        encoder = toys.glove(train_words=False)
        encoder.unused = nn.Linear(2, 2)
        return MAML(encoder, inner_steps=2)

    check_learner(build, CORPUS)


def test_without_learn2learn_its_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "learn2learn", None)
    with pytest.raises(InputError, match="metacl install learn2learn"):
        LEARNERS["l2l"](toys.glove())


def test_our_corpus_feeds_a_taskset_which_feeds_our_loop(l2l):
    dataset, steps = l2l.data.MetaDataset(CORPUS), l2l.data.transforms

    def taskset(ways):
        transforms = [steps.FusedNWaysKShots(dataset, ways, 4), steps.LoadData(dataset)]
        return l2l.data.Taskset(dataset, transforms)

    sampler = TasksetSampler({2: taskset(2), 4: taskset(4)}, shots=1)
    (episode,) = sampler.draw(Stage(4), 1)
    assert (len(episode.support), len(episode.queries)) == (4, 12)
    pairs = zip(episode.texts, (episode.classes[label] for label in episode.labels), strict=True)
    assert set(pairs) <= set(CORPUS)

    learner = Prototypical(toys.glove(relations=True))
    curriculum = Curriculum([Stage(2), Stage(4), Stage(2)], 300)
    records = Trainer(learner, sampler, curriculum, LearnedRates(learner), TaskDifficulty(2)).run()
    assert [record["ways"] for record in records] == [2] * 10 + [4] * 10 + [2] * 10
    assert sum(r["loss"] for r in records[-5:]) < sum(r["loss"] for r in records[:5])
    assert isinstance(learner(episode), Outcome)
