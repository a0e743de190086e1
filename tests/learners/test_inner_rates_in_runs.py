"""Learned inner rates under the trainer: they learn, are saved, and serve at test time."""

import pytest
import torch

from metacl import InputError, Run, load_config, meta_train
from metacl.learners import LEARNERS, MAML, check_learner
from metacl.rates import FixedRates
from tests import toys

LEARNED = {"learner.kind": "maml", "learner.inner_steps": 2, "learner.inner_rates": "learned"}


@pytest.mark.parametrize(
    "outer",
    [
        {"rates.policy": "paper"},
        {"rates.policy": "bounded"},
        {"rates.kind": "adam", "rates.initial": 1e-5},
    ],
    ids=str,
)
def test_a_low_start_rises_whatever_the_outer_rates(toy_config, tmp_path, outer):
    keys = LEARNED | outer | {"learner.inner_rate": 0.001, "steps": 50, "validation.every": 0}
    run = meta_train(load_config(toy_config, keys), tmp_path / "run")
    assert list(run.metrics()[-1]["rates"]) == ["words", "convolution"]
    task = Run(run.folder).learner.inner_rates.for_task()
    _, _, head = task.step(torch.ones(()), [torch.ones(1)] * 3, [0, 1, 2])
    assert 0.004 < head < 10


@pytest.mark.parametrize("outer", [{"policy": "bounded"}, {"gradient": "exact"}], ids=str)
def test_the_rates_learn_where_nothing_else_does(toy_config, tmp_path, bert, outer):
    keys = {
        "encoder": {"kind": "transformer", "model": bert, "frozen": True},
        "learner": {"kind": "anil", "inner_rate": 0.001, "inner_rates": "learned"},
    }
    config = load_config(toy_config, keys | {"rates": outer, "steps": 20, "validation.every": 0})
    task = meta_train(config, tmp_path / "run").learner.inner_rates.for_task()
    assert 0.002 < task.step(torch.ones(()), [torch.ones(1)], [0])[0] < 10


def test_a_test_uses_the_saved_rates_and_leaves_them_alone(toy_config, tmp_path):
    run = Run(meta_train(load_config(toy_config, LEARNED), tmp_path / "run").folder)
    learner, score = run.learner, run.test()
    assert score.accuracy - score.ci95 > score.accuracy_before
    run.test(shots=1)  # which has no coefficient
    torch.testing.assert_close(learner.state_dict(), run.weights())
    assert learner.inner_rates.difficulty.tasks > 0

    episode = toys.episode()
    at_learned_rates = learner(episode).logits
    learner.inner_rates = None
    assert not torch.allclose(learner(episode).logits, at_learned_rates, rtol=0.1)


def test_a_resumed_run_learns_the_same_rates(toy_config, tmp_path, monkeypatch):
    def interrupt(record, _):
        if record["step"] == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr("metacl.training.runs.recording.CHECKPOINT_SECONDS", 0)
    config = load_config(toy_config, LEARNED | {"steps": 20})
    whole = meta_train(config, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        meta_train(config, tmp_path / "broken", observer=interrupt)
    resumed = meta_train(config, tmp_path / "broken", resume=True)
    torch.testing.assert_close(resumed.weights(), whole.weights(), rtol=0, atol=0)


@pytest.mark.parametrize(("update", "is_clipped"), [("adam", True), ("sgd", False)])
def test_an_adaptive_optimiser_clips_the_rates_and_the_layers_apart(update, is_clipped):
    learner = MAML(toys.glove(), inner_rates="learned")
    optimizer = FixedRates(learner, update, 1e-9)
    (1e4 * learner(toys.episode()).loss).backward()
    optimizer.step()
    for part in (learner.encoder, learner.inner_rates):
        norm = torch.nn.utils.get_total_norm(toys.gradients(part).values())
        assert norm == pytest.approx(1) if is_clipped else norm > 10


def test_a_misspelt_kind_of_rates_is_refused():
    with pytest.raises(InputError, match="did you mean 'fixed'"):
        MAML(toys.glove(), inner_rates="fix")


@pytest.mark.parametrize("kind", ["maml", "anil", "bert"])
def test_learned_rates_keep_the_contract(kind):
    check_learner(lambda: LEARNERS[kind](toys.glove(), inner_rates="learned"), toys.corpus())
