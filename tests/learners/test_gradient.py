"""The learners that adapt, against learn2learn, higher and plain PyTorch."""

import copy
from dataclasses import replace

import higher
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from metacl.encoders import TransformerEncoder
from metacl.encoders.base import evaluating
from metacl.learners import (
    ANIL,
    LEARNERS,
    MAML,
    MLMAN,
    FineTuner,
    L2LGradient,
    ProtoMAML,
    Prototypical,
    Reptile,
)
from metacl.rates.functional import differentiable
from tests import toys

EPISODE = toys.episode(spans=True)
STEPS = {"inner_rate": 0.05, "inner_steps": 3}


class Network(nn.Module):
    """An encoder and a head of fixed width, which is what the peers expect."""

    def __init__(self, encoder, head=None):
        super().__init__()
        self.encoder, self.head = encoder, nn.Linear(encoder.size, EPISODE.ways).double()
        if head:
            self.head.load_state_dict(dict(zip(["weight", "bias"], head, strict=True)))

    def forward(self, texts):
        return self.head(self.encoder(texts))


def starting_head(learner_class, encoder):
    prototypes = encoder(EPISODE.support).view(EPISODE.ways, EPISODE.shots, -1).mean(1)
    head = [2 * prototypes, -prototypes.square().sum(1)]
    if issubclass(learner_class, ProtoMAML):
        return head
    return [torch.zeros_like(part, requires_grad=True) for part in head]


def encoder_for(kind, bert=None):
    if kind == "glove":
        return toys.glove(relations=True).double()
    return TransformerEncoder(bert, dropout=0.0, precision="fp32", relations=True).double()


def support_loss(model):
    return F.cross_entropy(model(EPISODE.support), EPISODE.support_labels)


def query_loss(logits):
    return F.cross_entropy(logits, EPISODE.targets, reduction="sum")


def gradients_of(loss, module):
    module.zero_grad()
    loss.backward()
    return toys.gradients(module)


def assert_matches(learner, logits):
    """The learner gives these logits, and their loss's gradient, which is not zero."""
    expected = gradients_of(query_loss(logits), learner.encoder)
    outcome = learner(EPISODE)
    torch.testing.assert_close(outcome.logits, logits)
    torch.testing.assert_close(gradients_of(outcome.loss, learner.encoder), expected)
    assert any(gradient.any() for gradient in expected.values())


@pytest.mark.parametrize("kind", ["glove", "transformer"])
@pytest.mark.parametrize(
    ("learner_class", "variant"),
    [
        (MAML, {}),
        (MAML, {"first_order": True}),
        (ANIL, {}),
        (ProtoMAML, {}),
        (ProtoMAML, {"first_order": True}),
        (ProtoMAML, {"head_only": True}),
    ],
)
def test_maml_matches_higher(bert, kind, learner_class, variant):
    learner = learner_class(encoder_for(kind, bert), **STEPS, **variant)
    network = Network(learner.encoder)
    adapted = network.head if learner_class is ANIL or variant.get("head_only") else network
    optimizer = torch.optim.SGD([w for w in adapted.parameters() if w.requires_grad], lr=0.05)
    inner = higher.optim.get_diff_optim(optimizer, network.parameters())
    names = [name for name, _ in network.named_parameters()]

    def cut(gradients):
        return [g if g is None or not variant.get("first_order") else g.detach() for g in gradients]

    def model(texts):
        return torch.func.functional_call(network, dict(zip(names, weights, strict=True)), (texts,))

    with differentiable():
        weights = [w.clone() for w in learner.parameters()]
        weights += starting_head(learner_class, learner.encoder)
        for _ in range(3):
            weights = inner.step(support_loss(model), weights, grad_callback=cut)
    assert_matches(learner, model(EPISODE.queries))


@pytest.mark.parametrize("first_order", [False, True])
@pytest.mark.parametrize("name", ["maml", "proto-maml"])
@pytest.mark.parametrize("through_l2l", [False, True])
def test_maml_matches_learn2learn(l2l, name, first_order, through_l2l):
    encoder = encoder_for("glove")
    clone = l2l.algorithms.MAML(Network(encoder), 0.05, first_order).clone()
    head = starting_head(LEARNERS[name], encoder)
    clone.module.head._parameters.update(zip(["weight", "bias"], head, strict=True))
    for _ in range(3):
        clone.adapt(support_loss(clone))
    settings = STEPS | {"first_order": first_order}
    if through_l2l:
        learner = L2LGradient(encoder, wraps=name, **settings)
    else:
        learner = LEARNERS[name](encoder, **settings)
    assert_matches(learner, clone(EPISODE.queries))


# learn2learn's own update of an LSTM warns so.
@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")
@pytest.mark.parametrize("algorithm", ["MAML", "MetaSGD"])
@pytest.mark.parametrize("name", ["proto", "mlman"])
def test_a_wrapped_metric_learner_adapts_on_its_own_support_loss(l2l, name, algorithm):
    learner = L2LGradient(encoder_for("glove"), algorithm, 0.05, 2, wraps=name).double().eval()
    assert type(learner.matcher) is {"proto": Prototypical, "mlman": MLMAN}[name]
    labels = EPISODE.support_labels
    on_support = replace(EPISODE, texts=2 * EPISODE.support, labels=labels.repeat(2))
    clone = l2l.algorithms.MAML(learner.matcher, 0.05).clone()
    for _ in range(2):
        clone.adapt(clone(on_support).loss / len(labels))
    expected, outcome = clone(EPISODE), learner(EPISODE)
    torch.testing.assert_close(outcome.logits, expected.logits)
    torch.testing.assert_close(
        *(gradients_of(o.loss, learner.matcher) for o in (outcome, expected))
    )
    before = learner.before_adaptation(EPISODE)
    torch.testing.assert_close(before, learner.matcher(EPISODE).logits)
    assert not torch.allclose(before, outcome.logits)


@pytest.mark.parametrize("algorithm", ["MetaSGD", "GBML"])
def test_the_wrappers_own_parameters_learn(l2l, algorithm):
    learner = L2LGradient(toys.glove(), algorithm, inner_steps=2)
    learner(EPISODE).loss.backward()
    own = set(learner.parameters()) - set(learner.encoder.parameters())
    assert own and all(weight.grad.any() for weight in own)


@pytest.mark.parametrize("through_l2l", [False, True])
def test_the_fine_tuner_matches_tuning_a_real_copy(request, bert, through_l2l):
    encoder, settings = encoder_for("transformer", bert), {"inner_rate": 1e-3, "inner_steps": 3}
    head = starting_head(FineTuner, encoder)
    network = Network(copy.deepcopy(encoder), head)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(3):
        support_loss(network).backward()
        optimizer.step()
        optimizer.zero_grad()
    logits = network(EPISODE.queries)
    query_loss(logits).backward()
    torch.autograd.backward(head, [weight.grad for weight in network.head.parameters()])
    through_head, at_copy = toys.gradients(encoder), toys.gradients(network.encoder)

    if through_l2l:
        request.getfixturevalue("l2l")
        learner = L2LGradient(encoder, wraps="bert", **settings)
    else:
        learner = FineTuner(encoder, **settings)
    outcome = learner(EPISODE)
    torch.testing.assert_close(outcome.logits, logits)
    expected = {name: through_head[name] + at_copy[name] for name in at_copy}
    torch.testing.assert_close(gradients_of(outcome.loss, encoder), expected, atol=1e-6, rtol=1e-5)


def test_reptile_moves_towards_a_copy_that_was_trained_by_sgd():
    learner = Reptile(encoder_for("glove"), **STEPS)
    network = Network(copy.deepcopy(learner.encoder), starting_head(MAML, learner.encoder))
    optimizer = torch.optim.SGD(network.parameters(), 0.05)
    for _ in range(3):
        support_loss(network).backward()
        optimizer.step()
        optimizer.zero_grad()
    logits = network(EPISODE.queries)
    F.cross_entropy(logits, EPISODE.targets).backward()
    optimizer.step()

    outcome = learner(EPISODE)
    torch.testing.assert_close(outcome.loss, query_loss(logits))
    gradients, trained = gradients_of(outcome.loss, learner.encoder), network.encoder.state_dict()
    for name, weight in learner.encoder.named_parameters():
        stepped = weight - 0.05 * gradients[name] / len(EPISODE.queries)
        torch.testing.assert_close(stepped, trained[name], atol=1e-10, rtol=0)


def test_before_adaptation_maml_guesses_and_proto_maml_is_pn():
    encoder = encoder_for("glove")
    assert not MAML(encoder).before_adaptation(EPISODE).any()
    before = ProtoMAML(encoder).before_adaptation(EPISODE)
    expected = Prototypical(encoder)(EPISODE).logits
    torch.testing.assert_close(before.log_softmax(1), expected.log_softmax(1))


LEARNING_RATES = [
    ("maml", {}),
    ("maml", {"first_order": True}),
    ("proto-maml", {"inner_steps": 2}),
    ("anil", {}),
    ("bert", {"inner_rate": 0.01}),
    ("l2l", {}),
    ("l2l", {"wraps": "proto"}),
]


@pytest.mark.parametrize("policy", ["learned", "paper"])
@pytest.mark.parametrize(("kind", "settings"), LEARNING_RATES, ids=str)
def test_learned_rates_start_as_the_fixed_one_and_get_gradients(request, kind, settings, policy):
    if kind == "l2l":
        request.getfixturevalue("l2l")
    encoder = encoder_for("glove")
    learner = LEARNERS[kind](encoder, **settings, inner_rates=policy).double()
    # The first task's coefficient is 1.
    outcome = learner(EPISODE)
    torch.testing.assert_close(outcome.logits, LEARNERS[kind](encoder, **settings)(EPISODE).logits)
    outcome.loss.backward()
    assert learner.inner_rates.bias.grad.all() and learner.inner_rates.weight.grad.all()


def test_the_rates_gradient_is_that_of_the_query_loss():
    learner = MAML(encoder_for("glove"), **STEPS, inner_rates="paper").double()
    rates = learner.inner_rates
    assert rates.layers == ["words", "positions", "convolution", "head"]
    nn.init.normal_(rates.weight, std=0.1)
    learner.eval()(EPISODE).loss.backward()
    for weight in (rates.bias, rates.lstm.bias_ih):
        for place in range(4):
            losses = []
            with evaluating(learner):
                for change in (1e-6, -2e-6, 1e-6):
                    weight[place] += change
                    losses.append(learner(EPISODE).loss)
            slope = (losses[0] - losses[1]) / 2e-6
            torch.testing.assert_close(weight.grad[place], slope, atol=1e-6, rtol=1e-4)
