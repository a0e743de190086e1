"""From embeddings to calibrated probabilities."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from scipy.optimize import brentq
from torch import Tensor

from metacl.learners.bank import class_sums, cosines_leaving_out

USUAL_TEMPERATURE = 0.07
_USUAL_COUNTS_AS_ROWS = 10
_LOG_TEMPERATURES = math.log(2e-3), math.log(0.5)
_MOST_CALIBRATION_ROWS = 4000
_ROWS_AT_A_TIME = 2000
_NEAREST_SHARE = 1 / 3


class Head(NamedTuple):
    """Scores a text by its cosines to each class's prototype and to its nearest example.

    Attributes:
        whitening: [D, D] where there are many examples, else None.
        sums: [C, D] of each class's whitened unit embeddings.
        handicaps: [C] factors on the scores.
        examples: the embeddings [N, D] and their classes [N] where there are few, else None.
    """

    whitening: Tensor | None
    sums: Tensor
    handicaps: Tensor
    examples: tuple[Tensor, Tensor] | None = None

    @classmethod
    def fit(cls, embeddings: Tensor, class_ids: Tensor) -> "Head":
        """From unit embeddings [N, D] and their classes [N].

        With many examples, the directions in which a class's own examples vary are shrunk, as in
        linear discriminant analysis. A few examples say too little about those directions,
        but are cheap to compare with one by one.
        """
        sizes = class_ids.bincount()
        sums = class_sums(embeddings, class_ids, len(sizes))
        size = embeddings.shape[1]
        trust = 0.8 * (1 - 2 * size / max(1, len(embeddings) - len(sizes)))
        if trust <= 0:
            return cls(None, sums, _handicaps(sums, sizes), (embeddings, class_ids))
        scatter = (embeddings.T @ embeddings - sums.T @ (sums / sizes[:, None])).double()
        variances, axes = torch.linalg.eigh(scatter)
        variances = variances.clamp(min=1e-6)
        shrunk = trust * variances / variances.mean() + 1 - trust
        whitening = (axes / shrunk.sqrt()).float().contiguous()
        sums = class_sums(F.normalize(embeddings @ whitening, dim=1), class_ids, len(sizes))
        return cls(whitening, sums, _handicaps(sums, sizes))

    def project(self, embeddings: Tensor) -> Tensor:
        if self.whitening is None:
            return embeddings
        return F.normalize(embeddings @ self.whitening, dim=1)

    def cosines(self, embeddings: Tensor) -> Tensor:
        """[N, D] -> [N, C]"""
        points = self.project(embeddings)
        return self._with_nearest(points @ F.normalize(self.sums, dim=1).T, points)

    def held_out_cosines(self, embeddings: Tensor, class_ids: Tensor, rows: Tensor) -> Tensor:
        """[rows, C] for some of the rows that the head was fitted on, each one left out."""
        points = self.project(embeddings[rows])
        to_prototypes = cosines_leaving_out(points, self.sums, class_ids[rows], points)
        return self._with_nearest(to_prototypes, points, rows)

    def _with_nearest(self, scores: Tensor, points: Tensor, own: Tensor | None = None) -> Tensor:
        if self.examples:
            embeddings, class_ids = self.examples
            each = points @ embeddings.T
            if own is not None:
                each = each.scatter(1, own[:, None], -1)
            nearest = torch.full_like(scores, -1).scatter_reduce(
                1, class_ids.expand_as(each), each, "amax"
            )
            scores = scores + _NEAREST_SHARE * (nearest - scores)
        return scores * self.handicaps


def _handicaps(sums: Tensor, sizes: Tensor) -> Tensor:
    """[C], all 1 for classes of one size.

    A mean of more examples is less noisy, so every text lies nearer to it, and rare classes would
    lose. This takes back half of that lead, on a log scale.
    """
    likeness = (sums.square().sum() - sizes.sum()) / (sizes * (sizes - 1)).sum().clamp(min=1)
    mean_lengths = ((1 + (sizes - 1) * likeness.clamp(0.01, 1)) / sizes).sqrt()
    return (mean_lengths / mean_lengths.max()).sqrt()


def blend(temperatures: tuple[float, float], rows: tuple[int, int]) -> float:
    """The geometric mean of two temperatures, each weighed by the rows behind it."""
    return math.prod(t ** (n / sum(rows)) for t, n in zip(temperatures, rows, strict=True))


def calibrate(untuned: Tensor, tuned: Tensor, class_ids: Tensor, examples: range) -> float:
    """The softmax temperature, from the embeddings [N, D] before and after fine-tuning.

    Fine-tuning has seen every row, so only the untuned embeddings tell an honest accuracy. The
    temperature at which confidence equals that accuracy is too low on the untuned embeddings and
    too high on the tuned ones, whose classes it has pulled apart; this is their geometric mean.
    Only the rows in `examples` are scored. A few of them move it little from the usual value.
    """
    rows = torch.arange(examples.start, examples.stop)
    rows = rows[class_ids.bincount()[class_ids[rows]] > 1]
    if not len(rows):
        return USUAL_TEMPERATURE
    rows = rows[:: math.ceil(len(rows) / _MOST_CALIBRATION_ROWS)]
    before, after = (
        Head.fit(points, class_ids).held_out_cosines(points, class_ids, rows)
        for points in (untuned, tuned)
    )
    accuracy = (int((before.argmax(1) == class_ids[rows]).sum()) + 1) / (len(rows) + 2)
    found = math.sqrt(_temperature_for(before, accuracy) * _temperature_for(after, accuracy))
    return blend((found, USUAL_TEMPERATURE), (len(rows), _USUAL_COUNTS_AS_ROWS))


def _temperature_for(cosines: Tensor, confidence: float) -> float:
    def excess(log_temperature: float) -> float:
        return float((cosines / math.exp(log_temperature)).softmax(1).amax(1).mean()) - confidence

    lowest, highest = _LOG_TEMPERATURES
    if excess(lowest) <= 0 or excess(highest) >= 0:
        return math.exp(lowest if excess(lowest) <= 0 else highest)
    return math.exp(brentq(excess, lowest, highest, xtol=1e-4))


class SecondOpinion(NamedTuple):
    """What the other rows say of a training row: their class for it, and two probabilities."""

    class_id: int
    confidence: float
    own_label_probability: float


def second_opinions(
    embeddings: Tensor, class_ids: Tensor, rows: range
) -> list[SecondOpinion | None]:
    """For embeddings that were not tuned on these rows. None for a class's only row."""
    head, has_company = Head.fit(embeddings, class_ids), class_ids.bincount() > 1
    temperature = calibrate(embeddings, embeddings, class_ids, rows)
    opinions: list[SecondOpinion | None] = []
    for part in torch.arange(rows.start, rows.stop).split(_ROWS_AT_A_TIME):
        own = class_ids[part]
        cosines = head.held_out_cosines(embeddings, class_ids, part)
        probabilities = (cosines / temperature).softmax(1)
        confidence, choice = probabilities.max(1)
        columns = has_company[own], choice, confidence, probabilities.gather(1, own[:, None])[:, 0]
        for is_judged, *opinion in zip(*(column.tolist() for column in columns), strict=True):
            opinions.append(SecondOpinion(*opinion) if is_judged else None)
    return opinions
