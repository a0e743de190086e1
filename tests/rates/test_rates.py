import copy
from functools import partial

import pytest
import torch
from torch import nn

from metacl.errors import InputError
from metacl.learners import MAML, MLMAN, Prototypical
from metacl.rates import FixedRates, LearnedRates
from metacl.rates.groups import layer_groups
from metacl.rates.policies.meta_learner import RateLSTM
from tests import toys
from tests.rates.problems import Bowls, train

PEERS = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "rmsprop": torch.optim.RMSprop,
    "adadelta": torch.optim.Adadelta,
}


def loss_on(learner, episode):
    return learner(episode).loss


def train_plainly(learner, update, episodes, rates):
    """PyTorch's optimiser on dense gradients, at rates [T, groups]. Returns the summed loss."""
    learner = copy.deepcopy(learner)
    learner.encoder.words.sparse = False
    optimizer = PEERS[update]([{"params": group} for group in layer_groups(learner).values()])
    total = 0.0
    for episode, step_rates in zip(episodes, rates.tolist(), strict=True):
        for group, rate in zip(optimizer.param_groups, step_rates, strict=True):
            group["lr"] = rate
        optimizer.zero_grad()
        loss = loss_on(learner, episode)
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total, learner


def hypergradient(learner, episodes, **settings):
    learner = copy.deepcopy(learner)
    rates = LearnedRates(learner, policy="paper", window=len(episodes), **settings)
    train(rates, [partial(loss_on, learner, episode) for episode in episodes])
    return rates.hypergradient


@pytest.mark.parametrize("update", PEERS)
def test_fixed_rates_are_pytorchs_optimisers(update):
    learner, episodes = Prototypical(toys.glove()).double(), [toys.episode()] * 5
    _, expected = train_plainly(learner, update, episodes, torch.tensor([[0.004, 0.001]] * 5))
    rates = FixedRates(learner, update, [0.008, 0.002], window=2)
    train(rates, [partial(loss_on, learner, episode) for episode in episodes], coefficient=0.5)
    # Sparse Adam places its epsilon differently.
    tolerance = 1e-3 if update == "adam" else 1e-8
    torch.testing.assert_close(learner.state_dict(), expected.state_dict(), atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("update", "kind"),
    [
        ("sgd", Prototypical),
        ("adam", Prototypical),
        ("sgd", MAML),
        ("sgd", partial(MLMAN, hidden=4, dropout=0.0, chunk_tokens=200)),
    ],
)
def test_the_exact_hypergradient_matches_finite_differences(update, kind):
    learner = kind(toys.glove()).double()
    episodes = [toys.episode(seed=seed) for seed in range(3)]
    exact = hypergradient(learner, episodes, update=update, initial=0.01, gradient="exact")
    expected = torch.zeros_like(exact)
    for at in range(exact.numel()):
        nudge = 1e-5 * torch.eye(exact.numel()).double()[at].view_as(exact)
        up, down = (
            train_plainly(learner, update, episodes, 0.01 * n.exp()) for n in (nudge, -nudge)
        )
        expected.view(-1)[at] = (up[0] - down[0]) / 2e-5
    assert expected[:-1].all()
    torch.testing.assert_close(exact, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("update", ["sgd", "adam"])
def test_the_first_order_hypergradient_matches_the_exact_one_at_small_rates(update):
    learner = Prototypical(toys.glove()).double()
    episodes = [toys.episode(seed=seed % 2) for seed in range(6 if update == "sgd" else 2)]
    first, exact = (
        hypergradient(learner, episodes, update=update, initial=1e-5, gradient=gradient)
        for gradient in ("first-order", "exact")
    )
    torch.testing.assert_close(first.sum(0), exact.sum(0), rtol=0.02, atol=0)


def test_the_lstm_is_equations_10_and_11_and_starts_at_the_initial_rates():
    initial = torch.tensor([0.007, 0.004])
    lstm = RateLSTM(initial, hidden=5)
    torch.testing.assert_close(lstm(lstm.start, 3)[0], initial.expand(3, 2))
    nn.init.normal_(lstm.weight)
    rates, state = initial, None
    for planned in lstm(lstm.start, 3)[0]:
        state = lstm.lstm(rates.logit() / 10, state)
        rates = torch.sigmoid(lstm.weight @ state[0] + lstm.bias)
        torch.testing.assert_close(planned, rates)


@pytest.mark.parametrize("settings", [{}, {"hidden": 0}, {"gradient": "exact"}])
def test_rates_that_are_too_low_rise(settings):
    model = Bowls()
    rates = LearnedRates(model, policy="paper", initial=1e-4, **settings)
    train(rates, [model] * 300)
    assert rates.rates[0] > 1e-3


def test_under_noise_a_rate_falls_while_another_rises():
    model = Bowls()
    rates = LearnedRates(model, policy="paper", initial=0.01)
    train(rates, [lambda: model() + 50 + (model.steep.weight * torch.randn(20)).sum()] * 300)
    assert rates.rates[1] < 0.005 < 0.02 < rates.rates[0]


def test_restart_begins_each_window_at_the_end_of_the_warm_up():
    model, losses = Bowls(), []
    rates = LearnedRates(model, initial=1e-3, window=4, mode="restart", warmup=8)
    train(rates, [lambda: losses.append(model()) or losses[-1]] * 24)
    firsts, lasts = torch.stack(losses).view(6, 4)[:, [0, 3]].T.tolist()
    assert firsts[0] > firsts[1] > firsts[2] == firsts[3] == firsts[4] == firsts[5]
    assert lasts[2] > lasts[3] > lasts[4] > lasts[5]


def test_a_resumed_restart_falls_back_to_its_own_earlier_weights():
    model, fresh = Bowls(), Bowls()
    rates, resumed = (LearnedRates(m, window=2, mode="restart", warmup=2) for m in (model, fresh))
    train(rates, [model] * 4)
    fresh.load_state_dict(model.state_dict())
    resumed.load_state_dict(rates.state_dict())
    train(rates, [lambda: model() * torch.nan] * 2)
    train(resumed, [lambda: fresh() * torch.nan] * 2)
    assert rates.undone == resumed.undone == 1
    torch.testing.assert_close(fresh.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_a_window_that_explodes_is_undone_and_the_rates_are_cut():
    model = Bowls()
    start = copy.deepcopy(model.state_dict())
    rates = LearnedRates(model, policy="paper", initial=0.2, window=5)
    train(rates, [model] * 5)
    torch.testing.assert_close(model.state_dict(), start, rtol=0, atol=0)
    train(rates, [model] * 5)
    assert rates.undone == 1
    assert rates.rates.max() < 0.08


def test_a_task_that_is_merely_hard_is_no_divergence():
    model = Bowls()
    rates = LearnedRates(model, policy="paper", initial=1e-3, window=5)
    train(rates, [model] * 7 + [lambda: model() + 1000] + [model] * 7)
    assert rates.undone == 0


def test_damage_by_a_windows_last_update_is_undone_by_the_next():
    model = Bowls()
    start = model().item()
    rates = LearnedRates(model, policy="paper", initial=1e-3, window=3)
    train(rates, [model] * 2)
    train(rates, [model], coefficient=1e4)
    train(rates, [model] * 3, coefficient=1e3)
    assert model().item() == start


@pytest.mark.parametrize("kind", [FixedRates, LearnedRates])
def test_an_inner_rate_that_overflows_lets_no_nan_reach_the_weights(kind):
    learner = MAML(toys.glove(), inner_rate=1e38)
    start = copy.deepcopy(learner.state_dict())
    with pytest.raises(InputError, match="diverged 12 times"):
        train(kind(learner, window=2), [partial(loss_on, learner, toys.episode())] * 100)
    torch.testing.assert_close(learner.state_dict(), start, rtol=0, atol=0)


def test_initial_rates_default_to_the_papers_and_must_fit_the_groups():
    four = nn.Sequential(*(nn.Linear(1, 1) for _ in range(4)))
    assert FixedRates(four).rates.tolist() == pytest.approx([7e-3, 6e-3, 5e-3, 4e-3])
    with pytest.raises(InputError, match="3 initial rates for 2 layer groups: flat, steep"):
        FixedRates(Bowls(), initial=[1, 2, 3])


def test_exact_hypergradients_leave_a_layer_with_two_names_its_own_weights():
    layer = nn.Linear(2, 2)
    model, weight, inputs = nn.Sequential(layer, nn.Tanh(), layer), layer.weight, torch.randn(4, 2)
    rates = LearnedRates(model, window=3, gradient="exact")

    def loss():
        return model(inputs).square().sum()

    for _ in range(3):
        rates.zero_grad()
        loss().backward()
        rates.step(loss(), replay=loss)
    assert layer.weight is weight
    assert (rates.hypergradient[:-1] < 0).all()
