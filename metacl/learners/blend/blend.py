"""Three classifiers on one support set, whose scores are added.

Ridge regression finds what tells a few classes apart. The cosine to a class's prototype is better
among many classes, and the cosine to its nearest example where a class has several forms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from metacl.learners.blend.prototype_bank import cosines_leaving_out
from metacl.numerics import class_sums, ridge_influence
from metacl.prediction.heads import BlendHead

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
        regression_scales: [D] multiply the features for the regression alone. 0 hides a column.
    """

    support: CentredSupport
    features: Tensor
    row_weights: Tensor
    column_scales: Tensor
    score_weights: Tensor
    regression_scales: Tensor | float = 1.0

    @cached_property
    def head(self) -> BlendHead:
        """The fitted classifiers, in tensors. Its `scores` are the logits of queries."""
        labels, ways = self.support.labels, self.support.ways
        # A row's targets are 1 for its class, less 1 / ways for every class.
        by_class = class_sums(self._influence, labels, ways)
        has_few_rows = len(self.features) <= _MOST_NEIGHBOURS
        return BlendHead(
            centre=self.support.centre,
            column_scales=self.column_scales,
            coefficients=(by_class - by_class.mean(0)).T,
            sums=class_sums(self.features * self.row_weights[:, None], labels, ways),
            score_weights=self.score_weights,
            examples=F.normalize(self.features) if has_few_rows else None,
            example_classes=labels if has_few_rows else None,
        )

    @cached_property
    def _influence(self) -> Tensor:
        scales = self.regression_scales
        return ridge_influence(self.features * scales, 1, self.row_weights) * scales

    def held_out_logits(self, rows: Tensor) -> Tensor:
        """[n] rows of examples -> their leave-one-out logits [n, C]."""
        head, ways, example_weights = self.head, self.support.ways, self.support.example_weights
        points, labels = self.features[rows], self.support.labels[rows]
        targets = F.one_hot(labels, ways).to(points) - 1 / ways
        # A row's leverage on its own prediction comes through the coefficients and the centre.
        shares = example_weights[rows, None] / example_weights.sum()
        leverage = (points * self._influence[rows]).sum(1, keepdim=True) + shares
        errors = (targets - points @ head.coefficients) / (1 - leverage).clamp(min=1e-6)
        # Leaving a row out makes its class the rarest. The last term restores equal class priors.
        regressed = targets - errors + targets * shares / (1 - shares)

        directions, own = F.normalize(points), self.row_weights[rows, None] * points
        to_prototypes = cosines_leaving_out(directions, head.sums, labels, own)
        to_examples = None
        if head.examples is not None:
            to_examples = (directions @ head.examples.T).scatter(1, rows[:, None], -1)
        return head.added(regressed, to_prototypes, to_examples)
