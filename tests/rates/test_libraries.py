"""The rates with learn2learn, higher, and the less usual parts of PyTorch."""

import copy
from functools import partial

import higher
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from metacl import InputError, LearnedRates
from metacl.rates import FixedRates
from tests.rates.problems import assert_same_weights, batch, fit, loss_at, network, train


@pytest.mark.parametrize("algorithm", ["MAML", "MetaSGD", "GBML"])
def test_learn2learns_wrappers_have_the_groups_of_their_module(l2l, algorithm):
    options = {"transform": lambda w: l2l.nn.Scale(w.shape)} if algorithm == "GBML" else {}
    model = network()
    wrapper = getattr(l2l.algorithms, algorithm)(model, lr=0.1, **options)
    rates = LearnedRates(wrapper)
    assert list(rates.groups) == ["0", "2", *(["other"] if options else [])]
    assert sorted(map(id, rates.weights)) == sorted(map(id, wrapper.parameters()))
    if algorithm == "MetaSGD":
        assert list(map(id, rates.groups["2"])) == [
            *map(id, [*model[2].parameters(), *wrapper.lrs[2:]])
        ]


def test_a_wrapper_inside_a_learner_has_a_group_for_each_layer(l2l):
    learner = nn.ModuleDict({"body": nn.Linear(6, 6), "maml": l2l.algorithms.MAML(network(), 0.1)})
    assert list(LearnedRates(learner).groups) == ["body", "maml.0", "maml.2"]


@pytest.mark.parametrize("wrap", [higher.monkeypatch, nn.DataParallel, torch.compile])
def test_other_wrappers_have_the_groups_of_their_module(wrap):
    groups = LearnedRates(wrap(network())).groups
    assert {name: len(weights) for name, weights in groups.items()} == {"0": 2, "2": 2}


def test_exact_hypergradients_round_a_higher_loop_whose_optimiser_is_made_once():
    def query_loss(model, inner, step):
        with higher.innerloop_ctx(model, inner, copy_initial_weights=False) as (fast, optimizer):
            optimizer.step(loss_at(fast, 100 + step))
            return loss_at(fast, step)

    def plain_query_loss(weights, step):
        def loss(weights, step):
            points, labels = batch(step)
            hidden = F.linear(points, *weights[:2]).tanh()
            return F.cross_entropy(F.linear(hidden, *weights[2:]), labels)

        gradients = torch.autograd.grad(loss(weights, 100 + step), weights, create_graph=True)
        return loss([w - 0.5 * g for w, g in zip(weights, gradients, strict=True)], step)

    model = network()
    logs, total = torch.zeros(3, 2, requires_grad=True), 0
    weights = [weight.detach().clone().requires_grad_() for weight in model.parameters()]
    for step, rates in enumerate(0.3 * logs.exp()):
        total = total + (loss := plain_query_loss(weights, step))
        gradients = torch.autograd.grad(loss, weights, create_graph=True)
        weights = [weights[n] - rates[n // 2] * gradients[n] for n in range(4)]

    inner = torch.optim.SGD(model.parameters(), lr=0.5)
    rates = LearnedRates(model, initial=0.3, window=3, gradient="exact")
    train(rates, [partial(query_loss, model, inner, step) for step in range(3)])
    torch.testing.assert_close(rates.hypergradient, torch.autograd.grad(total, logs)[0])
    torch.testing.assert_close(list(model.parameters()), weights)


def test_restarts_give_the_same_losses_wherever_the_gradients_are_cleared():
    def losses(clear_at):
        model, found = network(), []
        rates = LearnedRates(model, initial=0.1, window=3, mode="restart", warmup=3)
        for _ in range(13):
            if clear_at == "before the forward pass":
                rates.zero_grad()
            found.append(loss_at(model, 0))
            if clear_at == "after it":
                rates.zero_grad()
            found[-1].backward()
            rates.step(found[-1])
            if clear_at == "by the model":
                model.zero_grad()
        return torch.stack(found).tolist()

    expected = losses("before the forward pass")
    assert expected[3] == expected[6] == expected[12] < expected[0]
    assert losses("after it") == losses("by the model") == expected


@pytest.mark.parametrize(
    ("peer", "settings"),
    [
        (torch.optim.SGD, {"maximize": True}),
        (torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
        (torch.optim.SGD, {"momentum": 0.9, "dampening": 0.5}),
        (torch.optim.Adam, {"betas": (0.5, 0.5), "amsgrad": True}),
        (torch.optim.RMSprop, {"alpha": 0.5, "centered": True}),
        (torch.optim.Adadelta, {"rho": 0.5}),
    ],
)
def test_a_groups_settings_act_as_in_pytorch(peer, settings):
    model, expected = network(), network()
    groups = [{"params": model.parameters(), **settings}]
    fit(model, FixedRates(groups, peer.__name__.lower(), 0.02), range(8))
    fit(expected, peer(expected.parameters(), lr=0.02, **settings), range(8))
    assert_same_weights(model, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("setting", "message"), [("maximize", "negate it"), ("nesterov", "nesterov, which adam lacks")]
)
def test_a_setting_that_cannot_be_obeyed_is_refused(setting, message):
    with pytest.raises(InputError, match=message):
        LearnedRates([{"params": network().parameters(), setting: True}], "adam")


class Remembering(nn.Linear):
    def __init__(self):
        super().__init__(2, 1)
        self.register_buffer("average", torch.zeros(()))
        self.register_buffer("inputs", None)
        self.losses = []

    def forward(self, inputs):
        loss = super().forward(inputs).square().sum()
        self.average, self.inputs = 0.9 * self.average + 0.1 * loss.detach(), inputs
        self.losses.append(loss.item())
        return loss

    def get_extra_state(self):
        return self.losses

    def set_extra_state(self, state):
        self.losses = state


@pytest.mark.parametrize("good_windows", [0, 2])
def test_an_undo_puts_back_rebound_buffers_and_extra_state(good_windows):
    model, good, bad = Remembering(), torch.ones(3, 2), torch.full((5, 2), torch.nan)
    rates = LearnedRates(model, window=2)
    train(rates, [partial(model, good)] * 2 * good_windows)
    expected = copy.deepcopy(model)
    train(rates, [partial(model, good), partial(model, bad)])
    assert rates.undone == 1
    assert_same_weights(model, expected)
    assert bad.isnan().all()


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("steps", [0, 6])
def test_a_distributed_checkpoint_resumes_to_the_same_weights(tmp_path, steps):
    from torch.distributed import checkpoint
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    def start(seed):
        model = network(seed)
        return model, LearnedRates(model, total_steps=20, window=4, hidden=4)

    def state_of(model, optimizer):
        names = "model_state_dict", "optim_state_dict"
        return dict(zip(names, get_state_dict(model, optimizer), strict=True))

    stopped, resumed = start(0), start(1)
    fit(*stopped, range(steps))
    checkpoint.save(state_of(*stopped), checkpoint_id=tmp_path)
    checkpoint.load(state := state_of(*resumed), checkpoint_id=tmp_path)
    set_state_dict(*resumed, **state)
    assert_same_weights(fit(*resumed, range(steps, 20)), fit(*start(0), range(20)))
