"""`InnerRates` in learn2learn's and higher's loops, against a loop written by hand."""

import copy
import gc

import higher
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from metacl import InnerRates, InputError
from metacl.rates.inner import inner_rates
from tests import toys

LABELS = torch.arange(3).repeat_interleave(4)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 3)).double()


def task(seed=0, spread=1.0):
    """Support and queries [12, 5], round three centres."""
    generator = torch.Generator().manual_seed(seed)
    centres = torch.randn(3, 5, generator=generator).double()
    return centres[LABELS] + spread * torch.randn(2, 12, 5, generator=generator).double()


def trained_looking(model, **settings):
    """Rates that differ by layer, step and task, and a coefficient that is not 1."""
    rates = InnerRates(model, 0.1, **settings).double()
    for weight in (rates.weight, rates.bias):
        nn.init.normal_(weight, std=0.05)
    for spread in (0.2, 3.0):
        rates.for_task(task(1, spread)[0], LABELS)
    return rates.eval()


def by_hand(net, rates, first_order=False):
    support, queries = task()
    weights, of_task = dict(net.named_parameters()), rates.for_task(support, LABELS)
    for _ in range(3):
        loss = F.cross_entropy(torch.func.functional_call(net, weights, support), LABELS)
        gradients = torch.autograd.grad(loss, [*weights.values()], create_graph=not first_order)
        steps = zip(weights, gradients, of_task.step(loss, gradients, [0, 0, 1, 1]), strict=True)
        weights = {name: weights[name] - rate * gradient for name, gradient, rate in steps}
    assert len(torch.stack(of_task.history).unique()) == 6 and of_task.coefficient != 1
    return torch.func.functional_call(net, weights, queries)


def through(model, stepper, rates):
    support, queries = task()
    for _ in range(3):
        rates.adapt(stepper, F.cross_entropy(model(support), LABELS), support, LABELS)
    return model(queries)


def assert_same(logits, expected, *modules):
    both, found = nn.ModuleList(modules), []
    for each in (logits, expected):
        both.zero_grad()
        F.cross_entropy(each, LABELS).backward()
        found.append(toys.gradients(both))
    torch.testing.assert_close(logits, expected)
    torch.testing.assert_close(*found)
    assert all(gradient.any() for gradient in found[0].values())


@pytest.mark.parametrize("first_order", [False, True])
@pytest.mark.parametrize("algorithm", ["MAML", "MetaSGD", "GBML"])
def test_learn2learn_adapts_at_the_rates(l2l, algorithm, first_order):
    net = network()
    options = {"transform": lambda w: l2l.nn.Scale(w.shape)} if algorithm == "GBML" else {}
    own_rate = 0.1 if algorithm == "MetaSGD" else 0.7
    wrapper = getattr(l2l.algorithms, algorithm)(
        net, lr=own_rate, first_order=first_order, **options
    )
    rates, clone = trained_looking(wrapper), wrapper.clone()
    assert rates.layers == ["0", "2"]
    assert_same(through(clone, clone, rates), by_hand(net, rates, first_order), net, rates)


@pytest.mark.parametrize("policy", ["task", "paper"])
def test_higher_adapts_at_the_rates_whatever_its_groups(policy):
    net = network()
    rates = trained_looking(net, policy=policy)
    groups = [{"params": [net[2].bias, net[0].weight]}, {"params": [net[0].bias, net[2].weight]}]
    inner = torch.optim.SGD(groups, lr=0.7)
    with higher.innerloop_ctx(net, inner, copy_initial_weights=False) as (model, optimizer):
        assert InnerRates(model).layers == rates.layers
        assert_same(through(model, optimizer, rates), by_hand(net, rates), net, rates)


@pytest.mark.parametrize(
    "make",
    [
        lambda weights: torch.optim.Adam(weights, 0.1),
        lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9, weight_decay=0.1),
    ],
)
def test_untrained_rates_leave_highers_optimisers_as_they_were(make):
    net, (support, queries) = network(), task()
    with higher.innerloop_ctx(net, make(net.parameters())) as (model, optimizer):
        for _ in range(3):
            optimizer.step(F.cross_entropy(model(support), LABELS))
        expected = model(queries)
    with higher.innerloop_ctx(net, make(net.parameters())) as (model, optimizer):
        logits = through(model, optimizer, InnerRates(net, 0.1).double())
    torch.testing.assert_close(logits, expected)


def test_frozen_and_unused_weights_stay(l2l):
    net = network()
    net[0].requires_grad_(False)
    net[2].unused = nn.Parameter(torch.ones(2))
    maml = l2l.algorithms.MAML(net, 0.1, allow_nograd=True)
    rates, clone = InnerRates(maml).double(), maml.clone()
    through(clone, clone, rates)
    assert rates.layers == ["2"]
    moved = [not a.equal(b) for a, b in zip(clone.parameters(), net.parameters(), strict=True)]
    assert moved == [False, False, True, True, False]


def test_a_start_far_too_low_is_unlearned_by_a_plain_adam(l2l):
    maml = l2l.algorithms.MAML(network(), 0.001)
    rates = InnerRates(maml, 0.001).double()
    optimizer = torch.optim.Adam([*maml.parameters(), *rates.parameters()], 0.003)
    accuracies = []
    for seed in range(150):
        (support, queries), clone = task(seed, 0.3), maml.clone()
        for _ in range(2):
            rates.adapt(clone, F.cross_entropy(clone(support), LABELS), support, LABELS)
        logits = clone(queries)
        optimizer.zero_grad()
        F.cross_entropy(logits, LABELS).backward()
        optimizer.step()
        accuracies.append((logits.argmax(1) == LABELS).double().mean())
    assert sum(accuracies[:10]) / 10 < 0.55 and sum(accuracies[-30:]) / 30 > 0.8


def history(rates, seed, scale=1.0):
    of_task = rates.for_task(task(seed)[0], LABELS)
    for _ in range(3):
        of_task.step(torch.tensor(scale), [torch.full((2,), scale)] * 2, [0, 1])
    return torch.stack(of_task.history) / of_task.coefficient


def test_only_the_default_policy_reads_the_task():
    default, paper = (trained_looking(network(), policy=name) for name in ("task", "paper"))
    assert not torch.allclose(history(default, 0), history(default, 0, scale=5.0))
    torch.testing.assert_close(history(paper, 0), history(paper, 1, scale=5.0))


def test_with_no_lstm_and_no_coefficient_the_task_does_not_matter():
    rates = InnerRates(network(), 0.1, hidden=0, coefficient=False)
    rates.for_task(task(1, 0.2)[0], LABELS)
    assert rates.for_task(task()[0], LABELS).coefficient == 1
    torch.testing.assert_close(history(rates, 0), torch.full((3, 2), 0.1))
    nn.init.normal_(rates.step_bias, std=0.05)
    assert len(history(rates, 0).unique()) == 6
    torch.testing.assert_close(history(rates, 0), history(rates, 1, scale=5.0))


def test_the_state_holds_everything_and_testing_leaves_it_alone():
    net = network()
    rates, twin = trained_looking(net), InnerRates(net, 0.1).double().eval()
    saved = copy.deepcopy(rates.state_dict())
    rates.for_task(task(2, 0.01)[0], LABELS)
    torch.testing.assert_close(rates.state_dict(), saved)
    twin.load_state_dict(saved)
    torch.testing.assert_close(by_hand(net, twin), by_hand(net, rates))


def test_a_finished_task_is_forgotten(l2l):
    maml = l2l.algorithms.MAML(network(), 0.1)
    rates = InnerRates(maml).double()
    for _ in range(3):
        clone = maml.clone()
        through(clone, clone, rates)
    del clone
    gc.collect()
    assert not inner_rates._TASKS


def test_slips_are_named(l2l):
    net = network()
    maml, rates, loss = l2l.algorithms.MAML(net, 0.1), InnerRates(net), torch.ones(())
    other = l2l.algorithms.MAML(nn.Linear(5, 3).double(), 0.1).clone()
    slips = {
        "adapt a clone": lambda: rates.adapt(maml, loss),
        "not a Sequential": lambda: rates.adapt(net, loss),
        "this one has 2": lambda: through(other, other, rates),
        "features and labels": lambda: rates.adapt(maml.clone(), loss, task()[0]),
        "between 0 and 1": lambda: InnerRates(net, 1.0, policy="paper"),
        "not at 0": lambda: InnerRates(net, 0),
        "the module to adapt": lambda: InnerRates(net.parameters()),
    }
    for message, slip in slips.items():
        with pytest.raises(InputError, match=message):
            slip()
