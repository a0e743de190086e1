"""Three classifiers on one support set, whose scores are added.

Ridge regression finds what tells a few classes apart. The cosine to a class's prototype is better
among many classes, and the cosine to its nearest example where a class has several forms.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from metacl.learners.bank import class_sums

# With more rows than this, the nearest-example score adds little and is slow, so it is skipped.
_MOST_NEIGHBOURS = 4000


@dataclass(frozen=True)
class CentredSupport:
    """A task's examples and class names, each centred on their own mean.

    Class names occupy a different region of the embedding space from texts, so they get their own
    centre. Every class counts the same, however many examples it has.

    Attributes:
        rows: [N + M, D] the N examples and then the M names or descriptions.
        labels: [N + M]
        example_weights: [N], all 1 where the classes are of one size.
        centre: [D] what to subtract from a query.
    """

    rows: Tensor
    labels: Tensor
    example_weights: Tensor
    centre: Tensor
    ways: int

    @classmethod
    def of(
        cls,
        examples: Tensor,
        labels: Tensor,
        names: Tensor,
        name_labels: Tensor,
        ways: int,
        row_weights: Tensor | None = None,
    ) -> "CentredSupport":
        """From examples [N, D] and names [M, D] with their classes. Either may be empty.

        `row_weights` [N] divide each class's weight among its examples.
        """
        sizes = labels.bincount(minlength=ways).to(examples)
        weights = sizes[sizes > 0].log().mean().exp() / sizes[labels]
        if row_weights is not None:
            means = labels.bincount(row_weights, minlength=ways) / sizes
            weights = weights * row_weights / means[labels]
        centre = weights @ examples / weights.sum() if len(examples) else names.mean(0)
        if len(names):
            # The mean of a few names is unreliable, so it is mixed with the examples' centre, in
            # proportion to the classes that have no name.
            names = names - centre.lerp(names.mean(0), len(name_labels.unique()) / ways)
        rows = torch.cat([examples - centre, names])
        return cls(rows, torch.cat([labels, name_labels]), weights, centre, ways)

    @property
    def count(self) -> int:
        """N, the number of examples."""
        return len(self.example_weights)

    @property
    def shots(self) -> float:
        return float(self.example_weights.sum()) / self.ways

    def spreads(self, parts: Sequence[slice]) -> Tensor:
        """[parts] the mean squared distance from the centre of the examples or, if none, names."""
        squares = torch.stack([self.rows[:, part].square().sum(1) for part in parts])
        if not self.count:
            return squares.mean(1) + 1e-12
        return squares[:, : self.count] @ self.example_weights / self.example_weights.sum() + 1e-12


@dataclass(frozen=True)
class Blend:
    """The three classifiers, fitted to a support in closed form and differentiably.

    Attributes:
        features: [N + M, D] the support's rows, scaled.
        row_weights: [N + M] in the ridge regression, whose penalty is 1, and in the prototypes.
        column_scales: [D] what turns a centred query into features.
        score_weights: [3] of the regression, the prototypes and the nearest examples.
    """

    support: CentredSupport
    features: Tensor
    row_weights: Tensor
    column_scales: Tensor
    score_weights: Tensor

    @cached_property
    def sums(self) -> Tensor:
        """[C, D] each class's weighted features. At length 1 they are its prototype."""
        weighted = self.features * self.row_weights[:, None]
        return class_sums(weighted, self.support.labels, self.support.ways)

    @cached_property
    def coefficients(self) -> Tensor:
        """[D, C] the ridge coefficients, from the primal or dual form, whichever is smaller."""
        features, ways = self.features, self.support.ways
        if len(features) > features.shape[1]:
            return torch.linalg.solve(self._scatter, (self.sums - self.sums.mean(0)).T)
        system = features @ features.T + (1 / self.row_weights).diag()
        targets = F.one_hot(self.support.labels, ways).to(system) - 1 / ways
        return features.T @ torch.linalg.solve(system, targets)

    @cached_property
    def neighbours(self) -> Tensor | None:
        """[N + M, D] the features at length 1, unless there are too many."""
        return F.normalize(self.features) if len(self.features) <= _MOST_NEIGHBOURS else None

    @cached_property
    def _scatter(self) -> Tensor:
        scatter = (self.features.T * self.row_weights) @ self.features
        return scatter + torch.eye(len(scatter)).to(scatter)

    def logits(self, queries: Tensor) -> Tensor:
        """[Q, D] -> [Q, C]"""
        points = (queries - self.support.centre) * self.column_scales
        directions = F.normalize(points)
        to_prototypes = directions @ F.normalize(self.sums).T
        return self._added(points @ self.coefficients, to_prototypes, directions)

    def held_out_logits(self, groups: Sequence[Tensor]) -> Iterator[Tensor]:
        """For each group of n example rows, yield their leave-one-out logits [n, C]."""
        ways, example_weights = self.support.ways, self.support.example_weights
        inverse = torch.linalg.inv(self._scatter)
        for rows in groups:
            points, labels = self.features[rows], self.support.labels[rows]
            weights, directions = self.row_weights[rows, None], F.normalize(points)
            targets = F.one_hot(labels, ways).to(points) - 1 / ways
            # A row's leverage on its own prediction comes through the coefficients and the centre.
            shares = example_weights[rows, None] / example_weights.sum()
            leverage = weights * (points @ inverse * points).sum(1, keepdim=True) + shares
            errors = (targets - points @ self.coefficients) / (1 - leverage).clamp(min=1e-6)
            # Leaving a row out makes its class the rarest. The last term restores equal class
            # priors.
            regressed = targets - errors + targets * shares / (1 - shares)
            to_own = (directions * F.normalize(self.sums[labels] - weights * points)).sum(1)
            to_prototypes = directions @ F.normalize(self.sums).T
            to_prototypes = to_prototypes.scatter(1, labels[:, None], to_own[:, None])
            yield self._added(regressed, to_prototypes, directions, left_out=rows)

    def _added(
        self,
        regressed: Tensor,
        to_prototypes: Tensor,
        directions: Tensor,
        left_out: Tensor | None = None,
    ) -> Tensor:
        to_nearest = to_prototypes
        if self.neighbours is not None:
            cosines = directions @ self.neighbours.T
            if left_out is not None:
                cosines = cosines.scatter(1, left_out[:, None], -1)
            classes = self.support.labels.expand_as(cosines)
            to_nearest = torch.full_like(regressed, -1).scatter_reduce(1, classes, cosines, "amax")
        return torch.stack([regressed, to_prototypes, to_nearest], -1) @ self.score_weights
