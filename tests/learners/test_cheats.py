"""Learners of a user's own: those that the contract must catch, and those that it must pass."""

from functools import partial

import higher
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from metacl import Outcome, meta_train
from metacl.encoders.base import evaluating
from metacl.episodes import EpisodeSampler
from metacl.learners import Learner, MetricLearner, Prototypical, TripletNetwork, check_learner
from metacl.learners.scoring import episode_logits
from metacl.learners.support import condition
from tests import toys

CORPUS = toys.corpus()


class NearestMean(MetricLearner):
    """Its `score` takes one episode only: given several, it would average the classes."""

    def score(self, support, queries):
        return -torch.cdist(queries, support.mean(1))


class Spoiled(Learner):
    def __init__(self, encoder, spoil):
        super().__init__(encoder)
        self.spoil = spoil

    def forward(self, episode):
        embeddings = self.encoder(episode.texts)
        logits = NearestMean.score(self, *episode.split(embeddings))
        return Outcome.of(episode, logits + self.spoil(episode), embeddings)


def by_position(episode):
    count = len(episode.queries)
    return F.one_hot(torch.arange(count) * episode.ways // count, episode.ways)


def by_lookup(episode):
    found = episode.corpus.class_ids[episode.rows[len(episode.support) :]]
    return torch.from_numpy(found[:, None] == episode.class_ids)


def by_shared_label(episode):
    return (episode.targets[:, None] == episode.targets).sum(1, keepdim=True)


def only_with_gradients(episode):
    return float(torch.is_grad_enabled())


def last_are_none(episode):
    return -1.0 * (torch.arange(len(episode.queries))[:, None] >= 2 * episode.ways)


class FalselyStacked(NearestMean):
    scores_stacked_episodes = True


class FalselyApart(NearestMean):
    scores_classes_apart = True

    def score(self, support, queries, described=None):
        return super().score(support, queries).log_softmax(1)


class OwnForward(Prototypical):
    def forward(self, episode):
        outcome = super().forward(episode)
        return outcome._replace(logits=2 * outcome.logits)


class OwnCondition(Prototypical):
    def condition(self, support):
        scorer = super().condition(support)
        return lambda queries: scorer(queries).flip(1)


@pytest.mark.parametrize(
    ("build", "rule"),
    [
        (partial(Spoiled, spoil=by_position), "a query alike at any position"),
        (partial(Spoiled, spoil=last_are_none), "a query alike at any position"),
        (partial(Spoiled, spoil=lambda e: torch.arange(e.ways)), "a class alike at any position"),
        (partial(Spoiled, spoil=by_lookup), "not look the queries up"),
        (partial(Spoiled, spoil=by_shared_label), "not read the queries' labels"),
        (partial(Spoiled, spoil=only_with_gradients), "the same logits without gradients"),
        (FalselyStacked, "the same logits in a test"),
        (OwnForward, "the same logits in a test"),
        (OwnCondition, "the same logits from `condition`"),
        (FalselyApart, "by itself alone"),
    ],
)
def test_the_contract_catches_cheats_and_slips(build, rule):
    with pytest.raises(AssertionError, match=rule):
        check_learner(lambda: build(toys.glove()), CORPUS, none_rate=0.25)


def test_answering_by_position_scores_chance():
    episodes = list(EpisodeSampler(CORPUS, 1, ways=5, episodes=200))
    right = torch.cat([by_position(e).argmax(1) == e.targets for e in episodes])
    assert right.float().mean() == pytest.approx(0.2, abs=0.02)


def manhattan(these, those):
    """Like `NearestMean`, it takes no axis of episodes."""
    return (these[:, None] - those[None]).abs().sum(2)


@pytest.mark.parametrize(
    "build",
    [
        NearestMean,
        partial(Prototypical, descriptions=True),
        partial(TripletNetwork, distance=manhattan),
    ],
)
def test_a_metric_learner_is_tested_as_its_forward_scores_on_any_mix_of_episodes(build):
    check_learner(lambda: build(toys.glove()), CORPUS)
    corpus = CORPUS.described({"class1": "w23 w24", "class2": "w26"})
    episodes = [e for k in (5, 1) for e in EpisodeSampler(corpus, k, ways=5, episodes=12)]
    with evaluating(learner := build(toys.glove())):
        tested = [logits for part in episode_logits(learner, episodes) for logits in part]
        expected = [learner(episode).logits for episode in episodes]
    torch.testing.assert_close(tested, expected, atol=1e-4, rtol=1e-4)


class HeadAdapter(Learner):
    """ANIL as the users of learn2learn and of higher write it, with no thought of `no_grad`."""

    has_fixed_head = True

    def __init__(self, encoder, wrap=None):
        super().__init__(encoder)
        self.head = nn.Linear(encoder.size, 5)
        self.wrapped = wrap and wrap(self.head, lr=0.5)

    def forward(self, episode):
        embeddings = self.encoder(episode.texts)
        support, queries = episode.split(embeddings)

        def loss(head):
            return F.cross_entropy(head(support.flatten(0, 1)), episode.support_labels)

        if self.wrapped:
            head = self.wrapped.clone()
            head.adapt(loss(head))
        else:
            inner = torch.optim.SGD(self.head.parameters(), lr=0.5)
            with higher.innerloop_ctx(self.head, inner, copy_initial_weights=False) as (
                head,
                inner,
            ):
                inner.step(loss(head))
        return Outcome.of(episode, head(queries)[:, : episode.ways], embeddings)


@pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
@pytest.mark.parametrize("library", ["learn2learn", "higher"])
def test_a_learner_with_an_inner_loop_of_its_own_trains_and_tests(
    request, library, toy_config, tmp_path, capsys
):
    wrap = request.getfixturevalue("l2l").algorithms.MAML if library == "learn2learn" else None
    check_learner(lambda: HeadAdapter(toys.glove(), wrap), CORPUS, none_rate=0.25)
    learner = HeadAdapter(toys.glove(), wrap)
    run = meta_train(toy_config, tmp_path / "run", learner=learner)
    assert run.test(episodes=30).count == 30
    episode = toys.episode()
    adapted = learner.eval()(episode).logits
    with evaluating(learner):
        torch.testing.assert_close(next(episode_logits(learner, [episode]))[0], adapted)
        assert not condition(learner, CORPUS.only(["class0", "class1"]))(["w20"]).requires_grad
    assert "Traceback" not in capsys.readouterr().err
