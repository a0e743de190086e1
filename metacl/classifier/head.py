"""From embeddings to calibrated probabilities, by the cosine to each class's prototype."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from scipy.optimize import brentq
from torch import Tensor

from metacl.learners.bank import class_sums, cosines_leaving_out

USUAL_TEMPERATURE = 0.05
_LOG_TEMPERATURES = math.log(2e-3), math.log(2.0)
_MOST_CALIBRATION_ROWS = 4000
_ROWS_AT_A_TIME = 2000


class Head(NamedTuple):
    """`whitening` [D, D] or None, and each class's sum [C, D] of whitened unit embeddings."""

    whitening: Tensor | None
    sums: Tensor

    @classmethod
    def fit(cls, embeddings: Tensor, class_ids: Tensor) -> "Head":
        """From unit embeddings [N, D] and their classes [N].

        With many examples, the directions in which a class's own examples vary are shrunk, as in
        linear discriminant analysis. A few examples say too little about those directions.
        """
        sizes = class_ids.bincount()
        sums = class_sums(embeddings, class_ids, len(sizes))
        size = embeddings.shape[1]
        trust = 0.8 * (1 - 2 * size / max(1, len(embeddings) - len(sizes)))
        if trust <= 0:
            return cls(None, sums)
        scatter = (embeddings.T @ embeddings - sums.T @ (sums / sizes[:, None])).double()
        variances, axes = torch.linalg.eigh(scatter)
        variances = variances.clamp(min=1e-6)
        shrunk = trust * variances / variances.mean() + 1 - trust
        head = cls((axes / shrunk.sqrt()).float().contiguous(), sums)
        return head._replace(sums=class_sums(head.project(embeddings), class_ids, len(sizes)))

    def project(self, embeddings: Tensor) -> Tensor:
        if self.whitening is None:
            return embeddings
        return F.normalize(embeddings @ self.whitening, dim=1)

    def cosines(self, embeddings: Tensor) -> Tensor:
        """[N, D] -> [N, C]"""
        return self.project(embeddings) @ F.normalize(self.sums, dim=1).T

    def held_out_cosines(self, embeddings: Tensor, class_ids: Tensor) -> Tensor:
        """[N, C] for training rows, each left out of its own prototype."""
        points = self.project(embeddings)
        return cosines_leaving_out(points, self.sums, class_ids, points)


def calibrate(untuned: Tensor, tuned: Tensor, class_ids: Tensor, examples: int) -> float:
    """The softmax temperature, from the embeddings [N, D] before and after fine-tuning.

    Fine-tuning has seen every row, so only the untuned embeddings tell an honest accuracy. The
    temperature at which confidence equals that accuracy is too low on the untuned embeddings and
    too high on the tuned ones, whose classes it has pulled apart; this is their geometric mean.
    Only the first `examples` rows are scored, since the rest are names and descriptions.
    """
    rows = (class_ids.bincount()[class_ids[:examples]] > 1).nonzero()[:, 0]
    if not len(rows):
        return USUAL_TEMPERATURE
    rows = rows[:: math.ceil(len(rows) / _MOST_CALIBRATION_ROWS)]
    before, after = (
        Head.fit(points, class_ids).held_out_cosines(points[rows], class_ids[rows])
        for points in (untuned, tuned)
    )
    accuracy = (int((before.argmax(1) == class_ids[rows]).sum()) + 1) / (len(rows) + 2)
    return math.sqrt(_temperature_for(before, accuracy) * _temperature_for(after, accuracy))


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
    temperature = calibrate(embeddings, embeddings, class_ids, rows.stop)
    opinions: list[SecondOpinion | None] = []
    for part in torch.arange(rows.start, rows.stop).split(_ROWS_AT_A_TIME):
        own = class_ids[part]
        probabilities = (head.held_out_cosines(embeddings[part], own) / temperature).softmax(1)
        confidence, choice = probabilities.max(1)
        columns = has_company[own], choice, confidence, probabilities.gather(1, own[:, None])[:, 0]
        for is_judged, *opinion in zip(*(column.tolist() for column in columns), strict=True):
            opinions.append(SecondOpinion(*opinion) if is_judged else None)
    return opinions
