"""A sparse embedding table is updated, copied and checked only in the rows that are used."""

import copy
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from metacl import LearnedRates
from metacl.rates import FixedRates
from metacl.rates.optimizers import GroupedOptimizer

STEPS, ROWS = 24, 30


def model(sparse):
    torch.manual_seed(0)
    return nn.Sequential(nn.Embedding(ROWS, 4, sparse=sparse), nn.Linear(4, 1))


def train(network, optimizer, steps=range(STEPS), factor=1.0):
    for step in steps:
        ids = torch.randint(ROWS, [5], generator=torch.Generator().manual_seed(step))
        optimizer.zero_grad()
        (factor * (network(ids) - 1).square().mean()).backward()
        optimizer.step()
    return network.state_dict()


@pytest.mark.parametrize(
    ("kind", "peer", "settings"),
    [
        ("sgd", torch.optim.SGD, {}),
        ("sgd", torch.optim.SGD, {"maximize": True}),
        ("sgd", torch.optim.SGD, {"momentum": 0.9}),
        ("rmsprop", torch.optim.RMSprop, {"alpha": 0.7}),
        ("rmsprop", torch.optim.RMSprop, {"momentum": 0.9}),
        ("rmsprop", torch.optim.RMSprop, {"centered": True}),
        ("adadelta", torch.optim.Adadelta, {}),
        ("adam", torch.optim.Adam, {"amsgrad": True}),
        ("adamw", torch.optim.AdamW, {}),
    ],
)
def test_it_ends_where_pytorchs_dense_optimiser_does(kind, peer, settings):
    sparse, dense = model(True), model(False)
    rate = 1.0 if kind == "adadelta" else 0.01
    ours = FixedRates(sparse, kind, rate, window=5)
    for group in ours.param_groups:
        group.update(settings)
    expected = train(dense, peer(dense.parameters(), rate, **settings))
    torch.testing.assert_close(train(sparse, ours), expected)


@pytest.mark.parametrize("kind", ["sgd", "adam", "adamw", "rmsprop", "adadelta"])
def test_rates_that_stay_tensors_as_on_a_gpu_give_the_same_steps(kind, monkeypatch):
    usual, as_on_a_gpu = model(True), model(True)
    expected = train(usual, FixedRates(usual, kind, 0.01))
    step = GroupedOptimizer.step

    def off_the_cpu(self, rates, groups):
        return step(self, SimpleNamespace(is_cpu=False, unbind=rates.unbind), groups)

    monkeypatch.setattr(GroupedOptimizer, "step", off_the_cpu)
    optimizer = FixedRates(as_on_a_gpu, kind, 0.01)
    torch.testing.assert_close(train(as_on_a_gpu, optimizer), expected)
    assert all(torch.is_tensor(group["lr"]) for group in optimizer.optimizer.dense.param_groups)


def test_adam_is_pytorchs_sparse_adam():
    ours, theirs = (model(True) for _ in range(2))
    for network in (ours, theirs):
        network[1].requires_grad_(False)
    expected = train(theirs, torch.optim.SparseAdam(theirs[0].parameters(), 0.01))
    found = train(ours, FixedRates(ours, "adam", 0.01))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["adam", "rmsprop", "adadelta"])
def test_it_resumes_exactly(kind):
    whole, first, second = (model(True) for _ in range(3))
    optimizer, later = FixedRates(first, kind, 0.01), FixedRates(second, kind, 0.01)
    second.load_state_dict(train(first, optimizer, range(13)))
    later.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    expected = train(whole, FixedRates(whole, kind, 0.01))
    torch.testing.assert_close(train(second, later, range(13, STEPS)), expected, atol=0, rtol=0)


def test_moments_of_a_dense_rmsprop_carry_over():
    dense, sparse = model(False), model(True)
    optimizer, later = FixedRates(dense, "rmsprop"), FixedRates(sparse, "rmsprop")
    sparse.load_state_dict(train(dense, optimizer, range(13)))
    later.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    rest = range(13, STEPS)
    torch.testing.assert_close(train(sparse, later, rest), train(dense, optimizer, rest))


@pytest.mark.parametrize("edited_at", range(8, 14))
def test_each_window_starts_from_a_true_copy_even_after_an_edit(edited_at):
    network = model(True)
    optimizer, table = LearnedRates(network, window=2), network[0].weight
    for step in range(STEPS):
        if step == edited_at:
            with torch.no_grad():
                table.add_(1)
        if step % 2 == 0:
            optimizer.zero_grad()
            assert torch.equal(optimizer.snapshots.start[table], table)
        train(network, optimizer, [step])


def test_the_copy_is_true_when_the_caller_refills_one_tensor_of_ids():
    network, ids = model(True), torch.zeros(5, dtype=torch.long)
    optimizer, table = FixedRates(network, "sgd", 0.1, window=2), network[0].weight
    for step in range(STEPS):
        optimizer.zero_grad()
        assert step % 2 or torch.equal(optimizer.snapshots.start[table], table)
        network(ids.random_(ROWS)).square().mean().backward()
        optimizer.step()


@pytest.mark.parametrize("kind", ["adam", "rmsprop", "adadelta"])
def test_moments_that_are_only_allocated_have_the_keys_of_trained_ones(kind):
    """torch.distributed.checkpoint loads only the keys that such a state has."""
    network, other = model(True), model(True)
    trained, fresh = FixedRates(network, kind), FixedRates(other, kind)
    train(network, trained, range(3))
    for weight in other.parameters():
        weight.grad = torch.zeros_like(weight)
    fresh.optimizer.allocate_moments(fresh.param_groups)
    assert fresh.state[other[0].weight].keys() == trained.state[network[0].weight].keys()


def test_a_window_that_ruins_some_rows_is_undone():
    network = model(True)
    network[1].requires_grad_(False)
    optimizer = FixedRates(network, "sgd", 0.01, window=2)
    # With no losses to judge by, the guard goes back one window further.
    expected = copy.deepcopy(train(network, optimizer, range(10)))
    train(network, optimizer, range(10, 12))
    found = train(network, optimizer, range(12, 14), factor=torch.nan)
    assert optimizer.undone == 1
    torch.testing.assert_close(found, expected, atol=0, rtol=0)
