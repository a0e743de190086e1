"""Prototypes that include each class's description, with extra negatives for relations."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from metacl.episodes import Episode
from metacl.learners.base import MetricLearner, Outcome
from metacl.text import SpannedText


class DescribedPrototypes(MetricLearner):
    """Scores by the cosine to the sum of a class's examples and its description, all at length 1.

    In training every text serves both as a query and as a one-shot support, so an episode of two
    texts a class is enough. With `encoder.alike_markers`, a relation is its head, its tail and
    their product. Swapping the head and the tail gives the inverse relation, which serves as an
    extra negative with no extra pass of the encoder.

    Args:
        scale: multiplies the cosines.
        description_weight: how many examples a description counts as when scoring; in training
            it is one. 0 leaves them out of both.
    """

    scores_classes_apart = True

    def __init__(
        self, encoder: Any, scale: PositiveFloat = 20.0, description_weight: NonNegativeFloat = 1.0
    ) -> None:
        super().__init__(encoder)
        self.scale, self.description_weight = scale, description_weight
        self.uses_descriptions = self.zero_shot = description_weight > 0
        settings = getattr(encoder, "settings", {})
        self.has_inverses = bool(settings.get("relations") and settings.get("alike_markers"))

    def embed(self, texts: Sequence[str]) -> Tensor:
        embeddings = self.encoder(texts)
        if self.has_inverses:
            head, tail = embeddings.chunk(2, -1)
            embeddings = F.normalize(torch.stack([head, tail, head * tail], 1), dim=-1).flatten(1)
        return F.normalize(embeddings, dim=-1)

    def describe(self, descriptions: Sequence[str | None]) -> Tensor | None:
        if self.has_inverses:
            descriptions = [words and _between_entities(words) for words in descriptions]
        return super().describe(descriptions)

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        return (
            self.scale * queries @ _joined(support.sum(-2), described, self.description_weight).mT
        )

    def forward(self, episode: Episode) -> Outcome:
        if not episode.shots:
            return super().forward(episode)
        everything = self.embed(episode.texts)
        embeddings, labels = everything[: episode.known], episode.labels[: episode.known]
        described = self.describe(episode.descriptions)
        prototypes = _joined(embeddings, None if described is None else described[labels], 1.0)
        logits = self.scale * embeddings @ prototypes.T  # [N, N]
        same = labels[:, None] == labels
        wrong = logits.masked_fill(same, -torch.inf)
        if self.has_inverses:
            head, tail, product = prototypes.chunk(3, -1)
            inverses = torch.cat([tail, head, product], -1)
            wrong = torch.cat([wrong, self.scale * embeddings @ inverses.T], 1)
        # For each query and each other text of its class: the cross-entropy against all negatives.
        losses = F.softplus(wrong.logsumexp(1, keepdim=True) - logits)
        pairs = same.clone().fill_diagonal_(False)
        loss = (losses * pairs).sum() / pairs.sum() * len(episode.targets)
        logits = self.score(*episode.split(everything), described)
        # That loss only ranks scores within a query. A "none" threshold needs scores that are
        # comparable across queries, so the episode's loss is added.
        return Outcome(
            loss + episode.loss(logits) if episode.none_queries else loss, logits, everything
        )


def _joined(sums: Tensor, described: Tensor | None, weight: float) -> Tensor:
    """[..., D] each -> [..., D] at length 1"""
    return F.normalize(sums if described is None else sums + weight * described, dim=-1)


def _between_entities(description: str) -> SpannedText:
    """`mother: female parent` -> `[subject] mother [object] : female parent`"""
    name, colon, rest = description.partition(": ")
    statement = f"subject {name} object"
    spans = (0, len("subject")), (len(statement) - len("object"), len(statement))
    return SpannedText(f"{statement} {colon}{rest}", spans)
