"""The bounded policy: its base rate, its factors, and when it is the default."""

import copy
import json
import math

import pytest
import torch
from torch import nn

from metacl import InputError, LearnedRates, load_config, meta_train
from metacl.rates.policies.base_rate import Distance, Sensitivity, highest_rate
from metacl.training.config.loading import bundled_names
from metacl.training.sweep.jobs import unfold
from tests.rates.problems import Bowls, assert_same_weights, fit, loss_at, network, train


@pytest.fixture
def toy_config(toy_config):
    """The usual one, with no policy chosen."""
    toy_config.write_text(json.dumps(json.loads(toy_config.read_text()) | {"rates": {"window": 5}}))
    return toy_config


def test_the_distance_estimate_of_a_straight_descent():
    # Four steps of 0.5 along a gradient of length 3: step t has come 1.5 * t of the way.
    slopes = -3 * 1.5 * torch.arange(4.0)
    size = Distance().estimate(torch.full([4], 0.5), slopes, torch.full([4], 0.5 * 9))
    # A progress of 13.5 over a distance of 6 shows 2.25 to be needed, which is a step at 0.75.
    assert size == pytest.approx(0.75)
    assert Distance().estimate(torch.full([4], 0.5), -slopes, torch.full([4], 0.5 * 9)) == 0


def test_the_sensitivity_estimate_of_a_straight_descent():
    # Each step of size 2 has a hundredth of the effect of doubling the weights.
    effects = -0.05 * torch.arange(4.0)
    size = Sensitivity().estimate(torch.full([4], 2.0), effects, torch.full([4], 5.0**2))
    assert size == pytest.approx(2 * 0.045 / 0.01)


def test_the_highest_rate_follows_the_smallest_matrix_and_the_runs_length():
    weights = [torch.full((3, 2), 2.0), torch.full((900, 50), -0.1), torch.zeros(3)]
    assert highest_rate(weights, 1000) == pytest.approx(50 * 0.1 / 1000)
    assert highest_rate(weights, 10**6) == highest_rate([torch.zeros(2, 2)], 10) == 5e-4
    assert highest_rate(weights[2:], 1000) == math.inf


@pytest.mark.parametrize(("initial", "expected"), [(1e-5, 5e-4), (2e-3, 2e-3)])
def test_a_long_run_rises_only_to_the_limit_and_keeps_a_higher_start(initial, expected):
    def base_rate(total_steps):
        model = network()
        optimizer = LearnedRates(model, initial=initial, hidden=0, total_steps=total_steps)
        fit(model, optimizer, range(50))
        return initial * optimizer.policy.base.size

    assert base_rate(10**6) == pytest.approx(expected)
    assert base_rate(100) > 2 * expected


def test_a_long_run_still_reaches_weights_a_hundred_times_as_large():
    torch.manual_seed(0)
    weight = nn.Parameter(0.1 * torch.randn(4, 4))
    optimizer = LearnedRates([weight], hidden=0, total_steps=1000)
    train(optimizer, [lambda: (weight - 10).square().sum()] * 1000)
    torch.testing.assert_close(weight.detach(), torch.full((4, 4), 10.0), atol=0.05, rtol=0)


def test_under_noise_the_papers_rates_sink_and_the_bounded_ones_do_not():
    def last_rate(policy):
        torch.manual_seed(0)
        model = Bowls()
        rates = LearnedRates(model, "sgd", 0.01, 5, hidden=0, policy=policy)
        train(rates, [lambda: model() + 50 + (model.steep.weight * torch.randn(20)).sum()] * 400)
        return rates.rates[1]

    assert last_rate("paper") < 0.001
    assert last_rate("bounded") > 0.007


def test_the_lstm_lifts_the_layer_that_wants_more_within_its_bounds():
    model = Bowls()
    rates = LearnedRates(model, "sgd", window=2, hidden=4, meta_rate=0.5, policy="bounded")
    ratios = []
    for _ in range(100):
        train(rates, [lambda: model() + 50 + (model.steep.weight * torch.randn(20)).sum()])
        ratios.append(float(rates.rates[0] / rates.rates[1]))
    assert 2 < max(ratios) <= 4


def test_starts_a_hundred_times_apart_both_do_about_as_well_as_a_tuned_adam():
    def final_loss(make, schedule=lambda _: None):
        model = network()
        optimizer = make(model)
        return loss_at(fit(model, optimizer, range(150), schedule(optimizer)), -1, 2000).item()

    tuned = min(
        final_loss(
            lambda model, rate=rate: torch.optim.Adam(model.parameters(), rate),
            lambda optimizer: torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 150),
        )
        for rate in (1e-3, 1e-2, 1e-1)
    )
    for start in (1e-6, 1e-4):
        loss = final_loss(lambda m, i=start: LearnedRates(m, initial=i, hidden=4, total_steps=150))
        assert loss < tuned + 0.05


def test_the_scale_of_the_loss_does_not_matter():
    models = [network().double() for _ in range(2)]
    for model, scale in zip(models, (1, 1000), strict=True):
        optimizer = LearnedRates(model, window=5, hidden=4, total_steps=30)
        for step in range(30):
            points = torch.randn(8, 6, generator=torch.Generator().manual_seed(step)).double()
            optimizer.zero_grad()
            (scale * (model(points) - points[:, :3]).square().sum()).backward()
            optimizer.step()
    assert_same_weights(*models, atol=1e-4)


def test_a_sparse_table_gets_the_rates_of_a_dense_one():
    def rates(sparse):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Embedding(20, 4, sparse=sparse), nn.Linear(4, 1))
        optimizer = LearnedRates(model, "sgd", 1e-3, 4, hidden=4, policy="bounded")
        train(optimizer, [lambda: (model(torch.randint(20, [12])) - 1).square().mean()] * 20)
        return optimizer.rates

    assert rates(True).min() > 2e-3
    torch.testing.assert_close(rates(True), rates(False), rtol=1e-3, atol=0)


def test_weights_that_start_at_zero_still_find_a_rate():
    weight = nn.Parameter(torch.zeros(5))
    train(
        LearnedRates([weight], hidden=0, total_steps=300), [lambda: (weight - 1).norm() ** 2] * 300
    )
    assert weight.tolist() == pytest.approx([1] * 5, abs=0.05)


def test_an_early_nan_does_not_strand_the_rates_at_their_low_start():
    model = network()
    optimizer = LearnedRates(model, window=5, hidden=4, policy="bounded")
    train(optimizer, [lambda: loss_at(model, 0) * math.nan] * 5)
    fit(model, optimizer, range(15))
    assert optimizer.undone == 1
    assert optimizer.rates.min() > 1e-4


@pytest.mark.parametrize(
    ("settings", "policy", "update"),
    [
        ({}, "bounded", "adam"),
        ({"decay": True, "hidden": 0}, "bounded", "adam"),
        ({"policy": "bounded", "initial": 1e-6}, "bounded", "adam"),
        ({"policy": "bounded", "update": "sgd"}, "bounded", "sgd"),
        ({"policy": "paper"}, "paper", "sgd"),
        ({"initial": 0.005}, "bounded", "adam"),
        ({"update": "sgd"}, "bounded", "sgd"),
        ({"policy": "paper", "mode": "restart"}, "paper", "sgd"),
        ({"layers": False}, "bounded", "sgd"),
    ],
)
def test_only_the_policy_key_chooses_the_policy(toy_config, settings, policy, update):
    config = load_config(toy_config, {"rates": settings})
    assert (config.rates.policy, config.rates.update) == (policy, update)
    assert load_config(config) == config


@pytest.mark.parametrize(
    ("settings", "task", "hidden"),
    [({}, False, 0), ({"task": True, "hidden": 7}, True, 7), ({"policy": "paper"}, True, 100)],
)
def test_the_coefficient_and_the_lstm_come_with_the_papers_policy(settings, task, hidden):
    rates = load_config({"rates": settings}).rates
    assert (rates.task, rates.hidden) == (task, hidden)
    optimizer = LearnedRates(network(), **{k: v for k, v in settings.items() if k != "task"})
    assert len(optimizer.policy.meta_learner.memory.hidden) == hidden


@pytest.mark.parametrize("change", [{"rates.policy": "paper"}, {"rates.layers": False}])
def test_a_change_to_a_loaded_config_brings_the_same_defaults(change):
    assert load_config(load_config("fewrel/proto"), change) == load_config("fewrel/proto", change)


def test_a_state_with_an_lstm_goes_on_in_an_optimiser_made_without():
    whole, resumed = network(), network()
    optimizer = LearnedRates(whole, hidden=100, window=3)
    resumed.load_state_dict(fit(whole, optimizer, range(10)).state_dict())
    later = LearnedRates(resumed, window=3)
    later.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert_same_weights(fit(whole, optimizer, range(10, 25)), fit(resumed, later, range(10, 25)))


def test_the_bounded_policy_has_no_restarts(toy_config):
    with pytest.raises(InputError, match=r"need rates\.policy=paper"):
        load_config(toy_config, {"rates": {"mode": "restart"}})


def test_the_papers_configs_keep_its_policy_when_a_study_turns_restarts_off():
    online = {"rates": {"mode": "online", "gradient": "first-order"}}
    names = [name for name in bundled_names() if name.startswith("paper/")]
    assert {load_config(name, online).rates.policy for name in names} == {"paper"}


def test_a_sweep_keeps_the_policies_apart(toy_config, tmp_path):
    variants = {"default": {}, "paper": {"rates.policy": "paper"}}
    path = tmp_path / "sweep.yaml"
    path.write_text(json.dumps({"configs": [str(toy_config)], "variants": variants}))
    assert len({job.folder for job in unfold(path, tmp_path)}) == 2


@pytest.mark.parametrize("decay", [False, True])
def test_a_run_lowers_its_rates_once(toy_config, tmp_path, decay):
    trainers = []
    config = load_config(toy_config, {"rates.decay": decay, "steps": 5})
    meta_train(config, tmp_path / "run", observer=lambda _, trainer: trainers.append(trainer))
    assert (trainers[0].decay, trainers[0].rates.total_steps) == (decay, None if decay else 5)
    assert trainers[0].rates.policy.base.total_steps == 5


@pytest.mark.parametrize("given", [{}, {"rates.task": True}, {"rates.hidden": 100}])
def test_a_run_of_release_0_2_resumes_with_its_coefficient_and_lstm(toy_config, tmp_path, given):
    old = load_config(toy_config, {"steps": 5, "rates.task": True, "rates.hidden": 100})
    manifest = meta_train(old, tmp_path / "run").folder / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 1}))
    rates = meta_train(
        load_config(toy_config, {"steps": 5} | given), manifest.parent, resume=True
    ).config.rates
    assert (rates.policy, rates.task, rates.hidden) == ("bounded", True, 100)
