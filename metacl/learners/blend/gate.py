"""A small learned function of the task, which sets up the classifiers of a `Blend`.

An embedding has parts: one for each encoder, and one for an inner layer. Which of them tells a
task's classes apart differs from task to task, and so does how much the class names say. The gate
measures both on the support, and sets each part's weight, the penalties and each score's weight.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from metacl.learners.blend.blend import Blend, CentredSupport

_HIDDEN = 16
_MEASURES, _SIZES = 3, 4
# Before any training: chosen by hand on the validation sources of `general/gate`.
_PLAIN_WEIGHTS = (0.25, 0.55, 0.25)
_PLAIN_SCORE_WEIGHTS = (4.5, 1.5, 1.0)
# The gate is trained on tasks up to this size, so a larger task's size is clamped to it.
_MOST_WAYS, _MOST_SHOTS = 40, 32
_MOST_MEASURED_ROWS = 1500


class Role(IntEnum):
    """Where a part of an embedding comes from."""

    FIRST_ENCODER = 0
    OTHER_ENCODER = 1
    INNER_LAYER = 2


class Part(NamedTuple):
    columns: slice
    role: Role


def parts_of(encoder: Any) -> list[Part]:
    """The parts of any encoder's embedding, in order."""
    parts, start = [], 0
    for number, member in enumerate(getattr(encoder, "members", None) or [encoder]):
        roles = Role.OTHER_ENCODER if number else Role.FIRST_ENCODER, Role.INNER_LAYER
        for size, role in zip(getattr(member, "part_sizes", [member.size]), roles, strict=False):
            parts.append(Part(slice(start, start + size), role))
            start += size
    return parts


@torch.no_grad()
def measure(support: CentredSupport, parts: Sequence[Part]) -> Tensor:
    """[parts, 3] statistics of each part of the embedding; 0 where one cannot be measured.

    They are how well the part separates the classes' examples, how well it matches examples to
    their class names, and how far apart it puts the names.
    """
    count, labels = support.count, support.labels
    rows = _spread_over_classes(labels[:count])
    names = count + torch.isin(labels[count:], labels[rows]).nonzero()[:, 0]
    is_other = ~torch.eye(len(rows), dtype=torch.bool, device=labels.device)
    same_class, own_name = labels[rows, None] == labels[rows], labels[rows, None] == labels[names]
    measures = []
    for part, spread in zip(parts, support.spreads([part.columns for part in parts]), strict=True):
        examples, words = (support.rows[at, part.columns] / spread.sqrt() for at in (rows, names))
        name_spread = words.square().sum(1).mean().clamp(min=1e-3).log() / 2
        figures = [
            _effect_size(examples @ examples.T, same_class & is_other, ~same_class),
            _effect_size(examples @ words.T, own_name, ~own_name),
            name_spread.clamp(max=3) if len(names) else spread.new_zeros(()),
        ]
        measures.append(torch.stack(figures))
    return torch.stack(measures)


def _spread_over_classes(labels: Tensor) -> Tensor:
    """A subset of rows small enough for pairwise comparison: the first few of each class."""
    by_class = labels.argsort(stable=True)
    ordered = labels[by_class]
    nth = torch.arange(len(labels), device=labels.device) - torch.searchsorted(ordered, ordered)
    each = min(_MOST_SHOTS, max(4, _MOST_MEASURED_ROWS // max(1, len(labels.unique()))))
    return by_class[nth < each][:_MOST_MEASURED_ROWS]


def _effect_size(similarities: Tensor, matched: Tensor, unmatched: Tensor) -> Tensor:
    """The asinh of how many standard deviations more similar matched pairs are than unmatched."""
    if not (matched.any() and unmatched.any()):
        return similarities.new_zeros(())
    variance, mean = torch.var_mean(similarities[unmatched], correction=0)
    return ((similarities[matched].mean() - mean) / (variance + 0.05**2).sqrt()).asinh()


class Gate(nn.Module):
    """Sets up a task's classifiers. Untrained, it gives settings chosen by hand."""

    def __init__(self) -> None:
        super().__init__()
        self.roles = nn.Parameter(torch.randn(len(Role), _HIDDEN) / 2)
        self.part_hidden = nn.Linear(_MEASURES + 2 + _SIZES, _HIDDEN)
        self.part_output = nn.Linear(_HIDDEN, 3)
        self.task_hidden = nn.Linear(_MEASURES + _SIZES, _HIDDEN)
        self.task_output = nn.Linear(_HIDDEN, 5)
        for weight in (*self.part_output.parameters(), *self.task_output.parameters()):
            nn.init.zeros_(weight)

    def forward(self, support: CentredSupport, parts: Sequence[Part], measures: Tensor) -> Blend:
        """Configure a `Blend` for this support. `measures` [parts, 3] come from `measure`."""
        count, shots = support.count, min(support.shots, _MOST_SHOTS)
        sizes = measures.new_tensor(
            [
                math.log(min(support.ways, _MOST_WAYS)) / 2 - 0.8,
                math.log1p(shots) - 1,
                count == 0,
                count == len(support.rows),
            ]
        )
        means, roles = measures.mean(0), [int(part.role) for part in parts]
        shared = torch.cat([means[:2], sizes]).expand(len(parts), -1)
        own = torch.cat([measures[:, :2] - means[:2], measures[:, 2:], shared], 1)
        by_part = self.part_output((self.part_hidden(own) + self.roles[roles]).tanh())
        by_task = self.task_output(self.task_hidden(torch.cat([means, sizes])).tanh())
        log_weights, log_name_scales, log_logit_scales = by_part.T
        (penalty, name_penalty), score_weights = by_task.exp().tensor_split([2])

        # An inner layer cannot match texts to class names, so its weight grows with the shots.
        usual = [*_PLAIN_WEIGHTS[:2], _PLAIN_WEIGHTS[2] * (shots + 0.1) / (shots + 1)]
        weights = log_weights.exp() * measures.new_tensor(usual)[roles]
        weights = weights / weights.sum()
        scales = _by_column(
            (weights / support.spreads([part.columns for part in parts])).sqrt(), parts, support
        )
        examples, names = (support.rows * scales).tensor_split([count])
        if count:
            names = names * _by_column(log_name_scales.exp(), parts, support)
        sharpness = (sizes[0] / 2 + log_logit_scales @ weights.detach()).exp()
        return Blend(
            support,
            torch.cat([examples, names]),
            torch.cat([support.example_weights / penalty, (1 / name_penalty).expand(len(names))]),
            scales,
            score_weights * measures.new_tensor(_PLAIN_SCORE_WEIGHTS) * sharpness,
        )


def _by_column(values: Tensor, parts: Sequence[Part], support: CentredSupport) -> Tensor:
    """[parts] -> [D], with 0 in the columns of no part."""
    columns = values.new_zeros(len(support.centre))
    for value, part in zip(values, parts, strict=True):
        columns[part.columns] = value
    return columns
