"""Training an encoder for ridge regression, with each text of an episode as a query in turn."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from metacl.data.tasks import NAME_TEMPLATES
from metacl.episodes import Episode
from metacl.learners.learner import MetricLearner, Outcome
from metacl.numerics import ridge_influence


class LeaveOneOutRidge(MetricLearner):
    """Predicts each text from all the others by ridge regression, and from the class names alone.

    Ridge regression has all of its leave-one-out predictions in closed form. So every text that
    is encoded adds to the loss, where a usual episode learns from its queries only. Embeddings
    are centred on the episode's mean. It is tested by the cosine to each class's prototype.

    Args:
        penalty: the ridge penalty, for embeddings whose mean squared length is 1.
        name_weight: the weight of the loss by names alone.
    """

    scores_stacked_episodes = True
    uses_descriptions = zero_shot = True

    def __init__(
        self, encoder: Any, penalty: PositiveFloat = 0.7, name_weight: NonNegativeFloat = 0.5
    ) -> None:
        super().__init__(encoder)
        self.penalty, self.name_weight = penalty, name_weight
        # The logarithms of the factors on the two kinds of logit: by examples, and by names.
        self.log_scales = nn.Parameter(torch.tensor([2.0, 1.5]))

    def embed(self, texts: Any) -> Tensor:
        return F.normalize(self.encoder(texts), dim=-1)

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        sums = support.sum(-2) if described is None else support.sum(-2) + described
        prototypes = F.normalize(sums, dim=-1)
        centre = prototypes.mean(-2, keepdim=True)
        queries, prototypes = (F.normalize(x - centre, dim=-1) for x in (queries, prototypes))
        return self.log_scales[0].exp() * queries @ prototypes.mT

    def forward(self, episode: Episode) -> Outcome:
        if not self.training:
            return super().forward(episode)
        return self.outcome(episode, self.embed(texts_and_names(episode)))

    def outcome(self, episode: Episode, everything: Tensor) -> Outcome:
        """The training outcome, from the embeddings [N + C, D] of `texts_and_names`."""
        embeddings, described = everything.tensor_split([len(episode.texts)])
        has_names = bool(len(described))
        is_known = episode.labels < episode.ways  # a query of no class has no target to regress
        points, labels = embeddings[is_known], episode.labels[is_known]
        points = points - points.mean(0)
        points = points / points.square().sum(1).mean().clamp(min=1e-12).sqrt()

        by_examples, by_names = self.log_scales.exp()
        held_out = leave_one_out_scores(points, labels, episode.ways, self.penalty)
        loss = F.cross_entropy(by_examples * held_out, labels)
        if has_names:
            logits = by_names * points @ F.normalize(described - described.mean(0), dim=1).T
            loss = loss + self.name_weight * F.cross_entropy(logits, labels)
        logits = self.score(*episode.split(embeddings), described if has_names else None)
        return Outcome(loss, logits, embeddings)


def texts_and_names(episode: Episode) -> list[str]:
    """The episode's texts, and then a sentence for each class if all of them have names.

    They are embedded together, since a pass for a few names alone would be mostly overhead.
    """
    names = episode.descriptions if all(episode.descriptions) else []
    forms = torch.randint(len(NAME_TEMPLATES), [len(names)]).tolist()
    sentences = [NAME_TEMPLATES[f].format(name) for f, name in zip(forms, names, strict=True)]
    return [*episode.texts, *sentences]


def leave_one_out_scores(points: Tensor, labels: Tensor, ways: int, penalty: float) -> Tensor:
    """Each row's scores [N, C] by ridge regression on the other rows of `points` [N, D].

    The regression has an intercept. Leaving a row out makes its class the rarest, which lowers the
    intercept of that class; the last term corrects for that.
    """
    count, targets = len(points), F.one_hot(labels, ways).to(points)
    features = F.pad(points, (0, 1), value=1)
    hat = features @ ridge_influence(features, penalty).T
    scores = targets - (targets - hat @ targets) / (1 - hat.diagonal()[:, None])
    return scores + (targets - (1 - targets) / (ways - 1)) / (count - 1)
