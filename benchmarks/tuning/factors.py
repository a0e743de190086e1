"""Learning the weights of the head's three scores after fine-tuning, across tasks."""

from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.tuning.trials import Trial, minilm
from metacl.classifier.heads.after_tuning import regressing_on_frozen


class Scored(NamedTuple):
    """A trial, and its queries' [Q, C, 3] three scores at the gate's weights."""

    trial: Trial
    scores: Tensor


@torch.no_grad()
def scored(trial: Trial) -> Scored:
    blend, queries = trial.blend(trial.tuned())
    head = regressing_on_frozen(blend, minilm().size).head
    alone = (replace(head, score_weights=weights) for weights in head.score_weights.diag())
    return Scored(trial, torch.stack([each.scores(queries) for each in alone], 2))


def learned_factors(trials: list[Scored]) -> Tensor:
    """[3] with the least loss, if each trial has its own temperature and their mean log is 0."""
    log_factors = torch.zeros(3, requires_grad=True)
    log_scales = torch.zeros(len(trials), requires_grad=True)
    optimizer = torch.optim.LBFGS([log_factors, log_scales], line_search_fn="strong_wolfe")

    def mean_loss() -> Tensor:
        optimizer.zero_grad()
        scales = (log_scales - log_scales.mean()).exp()
        losses = [
            F.cross_entropy(scale * scores @ log_factors.exp(), trial.answers)
            for (trial, scores), scale in zip(trials, scales, strict=True)
        ]
        loss = torch.stack(losses).mean()
        loss.backward()
        return loss

    for _ in range(5):
        optimizer.step(mean_loss)
    return log_factors.detach().exp()
