"""Queries that are "none of the above"."""

import json

import numpy as np
import pytest
import scipy.optimize
import torch
import torch.nn.functional as F

from examples.own_learner import MatchingNetwork
from metacl import InputError, Run, load_config, meta_train
from metacl.data import Corpus
from metacl.data.tasks import Task
from metacl.episodes import CollectionSampler, EpisodeSampler, Stage
from metacl.episodes.none_of_the_above import (
    loss_at_best_threshold,
    most_accurate_threshold,
    with_threshold,
)
from metacl.learners import Prototypical, check_learner
from metacl.training.runs.none_threshold import threshold_episodes
from metacl.training.scoring import EpisodeTest
from tests import toys
from tests.training.test_resume import assert_same_run, interrupt
from tests.training.test_tasks import Numbers
from tests.training.test_testing import Opaque

NONE = {"episodes.none_rate": 0.5, "data.validation_classes": 4}


@pytest.mark.parametrize(
    "sampler",
    [
        EpisodeSampler(toys.corpus(6), 2, 2, none_rate=0.25),
        CollectionSampler([Task("t", toys.corpus(6), "s")], [2], 2, none_rate=0.25),
    ],
)
def test_none_queries_come_evenly_from_the_classes_outside(sampler):
    outside = []
    for episode in sampler.draw(Stage(3), 300):
        assert (episode.none_queries, episode.targets[-2:].tolist()) == (2, [3, 3])
        assert episode.texts == [episode.corpus.texts[row] for row in episode.rows]
        classes = episode.corpus.class_ids[episode.rows[episode.known :]]
        assert not set(classes) & set(episode.class_ids)
        outside += [*classes]
    assert np.bincount(outside) / 600 == pytest.approx([1 / 6] * 6, abs=0.05)


def test_a_task_keeps_a_class_out_unless_it_has_two():
    tasks = [Task(str(n), toys.corpus(n), str(n)) for n in (2, 4)]
    episodes = CollectionSampler(tasks, [1], 1, none_rate=0.5).draw(Stage(5), 30)
    assert {(e.ways, e.none_queries) for e in episodes} == {(2, 0), (3, 3)}


def test_the_loss_is_the_least_over_all_thresholds_and_so_is_its_gradient():
    logits = (3 * torch.randn(6, 3, dtype=torch.double)).requires_grad_()
    targets = torch.tensor([0, 1, 2, 0, 3, 3])

    def least(values):
        def at(threshold):
            return float(
                F.cross_entropy(with_threshold(values, threshold), targets, reduction="sum")
            )

        return scipy.optimize.minimize_scalar(at).fun

    loss = loss_at_best_threshold(logits, targets)
    loss.backward()
    direction, at = torch.randn_like(logits), logits.detach()
    slope = (least(at + 1e-4 * direction) - least(at - 1e-4 * direction)) / 2e-4
    assert loss.item() == pytest.approx(least(at))
    assert (logits.grad * direction).sum().item() == pytest.approx(slope, abs=1e-4)


@pytest.mark.parametrize("rate", [0.15, 0.5, 0.9])
def test_no_threshold_is_more_accurate_than_the_chosen_one(rate):
    targets = torch.arange(60) % 3
    logits = (2 * F.one_hot(targets)[:, :2] + torch.randn(60, 2)).round()

    def accuracy(threshold):
        right = (with_threshold(logits, threshold).argmax(1) == targets).double()
        return float(rate * right[targets == 2].mean() + (1 - rate) * right[targets < 2].mean())

    best = max(map(accuracy, np.arange(-5.5, 7)))
    assert accuracy(most_accurate_threshold(logits, targets, rate)) == pytest.approx(best)


def test_none_counts_for_exactly_its_share():
    learner = Numbers(None)
    learner.weight = torch.nn.Parameter(torch.zeros(1))
    corpus = Corpus("1133557799", "aabbccddee")
    for model in (learner, Opaque(learner)):
        scores = [
            EpisodeTest.draw(corpus, 3, 1, 9, 1, none_rate=0.15).score(model, threshold).accuracy
            for threshold in (1, -1, -100, None)
        ]
        assert scores == pytest.approx([0.15, 1, 0.85, 1])


class OwnLoss(Prototypical):
    def forward(self, episode):
        outcome = super().forward(episode)
        return outcome._replace(loss=F.cross_entropy(outcome.logits, episode.targets))


class Peeking(Prototypical):
    def forward(self, episode):
        outcome = super().forward(episode)
        return outcome._replace(
            logits=outcome.logits - (episode.targets == episode.ways).float()[:, None]
        )


def test_the_contract_covers_none(toy_config, tmp_path):
    check_learner(lambda: MatchingNetwork(toys.glove()), toys.corpus(), none_rate=0.5)
    for kind, rule in [(OwnLoss, "whose target is C"), (Peeking, 'which queries are "none"')]:
        check_learner(lambda kind=kind: kind(toys.glove()), toys.corpus())
        with pytest.raises(AssertionError, match=rule):
            check_learner(lambda kind=kind: kind(toys.glove()), toys.corpus(), none_rate=0.5)
    with pytest.raises(InputError, match="whose target is C"):
        meta_train(load_config(toy_config, NONE), tmp_path / "run", learner=OwnLoss)


@pytest.mark.filterwarnings("ignore:this learner uses class descriptions")
@pytest.mark.parametrize("kind", ["proto", "described", "triplet", "ridge"])
def test_a_run_with_none_resumes_exactly(toy_config, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
    config = load_config(toy_config, NONE | {"learner.kind": kind, "steps": 10})
    with pytest.raises(KeyboardInterrupt):
        meta_train(config, tmp_path / "broken", observer=interrupt)
    run = meta_train(config, tmp_path / "broken", resume=True)
    assert_same_run(run.folder, meta_train(config, tmp_path / "whole").folder)
    assert not any(record["undone"] for record in run.metrics())


def test_the_threshold_comes_from_validation_classes(toy_config, tmp_path, cli):
    """Every text of a class is the same here, so the right threshold makes no mistake."""
    toys.write_table(tmp_path / "toy.csv", [(f"w{n}", n) for n in range(16) for _ in range(5)])
    run = meta_train(load_config(toy_config, {"steps": 0}), tmp_path / "run")
    answer = json.loads(cli("meta-test", run.folder, "--none-rate", 0.5, "--json").out)
    assert (answer["accuracy"], answer["none_rate"]) == (pytest.approx(1), 0.5)
    assert run.predict(["w1", "w2"], [*"ab"], ["w2", "w70"], none_rate=0.5) == ["b", None]
    assert None not in run.predict(["w1", "w2"], [*"ab"], ["w2", "w70"])
    # Texts that are all far apart would be served better by a threshold chosen on the test.
    scattered = toys.corpus(classes=4)
    best = EpisodeTest.draw(scattered, 3, 2, 50, none_rate=0.15).score(run.learner).accuracy
    assert run.test(scattered, none_rate=0.15).accuracy < best - 0.1

    # A run of the first format holds no validation data, and reads it again.
    (run.folder / "validation.json").unlink()
    assert Run(run.folder).test(none_rate=0.5).accuracy == pytest.approx(1)
    toys.write_table(tmp_path / "toy.csv", toys.corpus(classes=16))
    assert "which has changed" in cli("meta-test", run.folder, "--none-rate", 0.5).refusal()
    assert "must be 0 to 0.95" in cli("meta-test", run.folder, "--none-rate", 50).refusal()
    refusal = cli("meta-test", run.folder, "--none-rate", 0.5, "--ways", 4).refusal()
    assert "leaves no other" in refusal


@pytest.mark.parametrize(("asked", "drawn"), [(7, 7), (2000, 500)])
def test_the_threshold_takes_no_more_work_than_a_validation(toy_config, tmp_path, asked, drawn):
    keys = NONE | {"steps": 0, "validation.episodes": asked, "test.queries": 1}
    run = meta_train(load_config(toy_config, keys), tmp_path / "run")
    episodes = threshold_episodes(run, ways=3, shots=2, rate=0.5, described=False).episodes
    assert [len(episode.queries) for episode in episodes] == [3 + 3] * drawn


def test_without_validation_the_threshold_comes_from_training_classes(toy_config, tmp_path):
    keys = NONE | {"data.validation_classes": 0, "steps": 0}
    run = meta_train(load_config(toy_config, keys), tmp_path / "run")
    (tmp_path / "toy.csv").unlink()
    with pytest.warns(match="comes from training classes"):
        assert run.test() != run.test(none_rate=0)
