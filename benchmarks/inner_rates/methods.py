"""The learners that are compared, and the one loop that trains them."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from metacl import InnerRates, LearnedRates, TaskDifficulty
from metacl.encoders import GloveCNN
from metacl.episodes import Episode
from metacl.errors import require
from metacl.learners import MAML, Outcome
from metacl.rates.functional import call_with, differentiable

INNER_STEPS = 3
OUTER_RATE = 3e-3


def maml(encoder: GloveCNN, rate: float, **learned: Any) -> MAML:
    """At a fixed rate or, given `InnerRates`' arguments, at learned ones that start from it."""
    learner = MAML(encoder, rate, INNER_STEPS, inner_rates="learned" if learned else "fixed")
    if learner.inner_rates is not None:
        learner.inner_rates = InnerRates(learner.inner_rates.layers, rate, **learned)
    return learner


def one_number_a_layer(encoder: GloveCNN, rate: float) -> MAML:
    learner = maml(encoder, rate, hidden=0, coefficient=False)
    learner.get_parameter("inner_rates.step_bias").requires_grad_(False)
    return learner


class MetaSGD(nn.Module):
    """learn2learn's MetaSGD on MAML's network: a learned rate for every weight, the head's too."""

    def __init__(self, encoder: GloveCNN, ways: int, rate: float) -> None:
        super().__init__()
        self.encoder = encoder
        named = {name: w for name, w in encoder.named_parameters() if w.requires_grad}
        head = [torch.zeros(ways, encoder.size), torch.zeros(ways)]
        weights = nn.ParameterList([*named.values(), *head])
        self.names = list(named)
        self.wrapper = require("learn2learn", "learn2learn").algorithms.MetaSGD(weights, rate)
        # As in MAML, the head starts each task at zero.
        for part in list(weights)[-2:]:
            part.register_hook(torch.zeros_like)

    def forward(self, episode: Episode) -> Outcome:
        def classify(texts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
            *body, weight, bias = clone.module.parameters()
            embeddings = call_with(self.encoder, dict(zip(self.names, body, strict=True)), texts)
            return F.linear(embeddings, weight, bias), embeddings

        is_testing = not torch.is_grad_enabled()
        with differentiable():
            clone = self.wrapper.clone()
            for _ in range(INNER_STEPS):
                loss = F.cross_entropy(classify(episode.support)[0], episode.support_labels)
                clone.adapt(loss, first_order=is_testing)
        return Outcome.of(episode, *classify(episode.queries))


def train(learner: nn.Module, episodes: Sequence[Episode], rates_rate: float = OUTER_RATE) -> None:
    """Adam on clipped gradients, decaying linearly to 0.

    The encoder's rate first rises, for a sixth of the steps.

    Args:
        rates_rate: Adam's rate for what is outside the encoder, which is the inner rates.
    """
    encoder = [w for w in learner.get_submodule("encoder").parameters() if w.requires_grad]
    rest = [w for w in learner.parameters() if w.requires_grad and w not in set(encoder)]
    groups = [{"params": encoder}, {"params": rest, "lr": rates_rate}]
    optimizer = torch.optim.Adam(groups, OUTER_RATE, fused=True)
    steps = len(episodes)

    def decay(step: int) -> float:
        return 1 - step / steps

    def rise_and_decay(step: int) -> float:
        return min(decay(step), 5 * (step + 1) / steps)

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, [rise_and_decay, decay])
    learner.train()
    for episode in episodes:
        optimizer.zero_grad()
        learner(episode).loss.backward()
        for weights in filter(None, (encoder, rest)):
            nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()


def train_bounded(
    learner: nn.Module, episodes: Sequence[Episode], hidden: int, coefficient: bool
) -> None:
    """With the outer rates learned by the bounded policy."""
    optimizer = LearnedRates(learner, hidden=hidden, policy="bounded", total_steps=len(episodes))
    difficulty = TaskDifficulty()
    learner.train()
    for episode in episodes:
        optimizer.zero_grad()
        loss, _, embeddings = learner(episode)
        loss.backward()
        optimizer.step(loss, difficulty(embeddings, episode.labels) if coefficient else 1.0)
