"""Prototypes that include each class's description, with extra negatives for relations."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from metacl.encoders.joined import JoinedEncoder, join_embeddings
from metacl.episodes import Episode
from metacl.learners.learner import MetricLearner, Outcome
from metacl.learners.metric.memory import TrainingMemory
from metacl.text import SpannedText


class DescribedPrototypes(MetricLearner):
    """Scores by the cosine to the sum of a class's examples and its description, all at length 1.

    In training every text serves both as a query and as a one-shot support, so an episode of two
    texts a class is enough. With `encoder.alike_markers`, a relation is its head, its tail and
    their product. Swapping the head and the tail gives the inverse relation, which serves as an
    extra negative with no extra pass of the encoder.

    Each member of a joined encoder has its own loss, so that they stay different enough for their
    mean cosine to beat either one.

    Args:
        scale: multiplies the cosines.
        description_weight: how many examples a description counts as when scoring; in training
            it is one. 0 leaves them out of both.
        memory: keep this many of the last training embeddings. Outside training, they whiten the
            embeddings and correct the cosines for hubness.
    """

    scores_classes_apart = True
    scores_stacked_episodes = True

    def __init__(
        self,
        encoder: Any,
        scale: PositiveFloat = 20.0,
        description_weight: NonNegativeFloat = 1.0,
        memory: Annotated[int, Field(ge=0, le=20_000)] = 0,
    ) -> None:
        super().__init__(encoder)
        self.scale, self.description_weight = scale, description_weight
        self.uses_descriptions = self.zero_shot = description_weight > 0
        settings = getattr(encoder, "settings", {})
        self.has_inverses = bool(settings.get("relations") and settings.get("alike_markers"))
        self._member_sizes = encoder.sizes if isinstance(encoder, JoinedEncoder) else None
        self.memory = TrainingMemory(memory, self._widened(encoder.size)) if memory else None

    @property
    def _corrects(self) -> bool:
        """Whether the memory corrects the scores now. In training it is only filled."""
        return self.memory is not None and not self.training

    def embed(self, texts: Sequence[str]) -> Tensor:
        """[N, D]. While the memory is in use, two more columns hold the hubness and a 1."""
        embeddings = self.encoder(texts)
        members = embeddings.split(self._member_sizes or embeddings.shape[1], 1)
        if self.has_inverses:
            members = [_with_product(*member.chunk(2, 1)) for member in members]
        embeddings = join_embeddings(members)
        if not self._corrects:
            return embeddings
        assert self.memory
        embeddings, hubness = self.memory(embeddings)
        return torch.column_stack([embeddings, hubness, torch.ones_like(hubness)])

    def describe(self, descriptions: Sequence[str | None]) -> Tensor | None:
        if self.has_inverses:
            descriptions = [words and _between_entities(words) for words in descriptions]
        return super().describe(descriptions)

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        sums = support.sum(-2)
        if described is not None:
            sums = sums + self.description_weight * described
        if not self._corrects:
            return self.scale * queries @ F.normalize(sums, dim=-1).mT
        cosines = queries[..., :-2] @ F.normalize(sums[..., :-2], dim=-1).mT
        # The column of ones has summed to the weight of each class's examples and description.
        class_hubness = sums[..., -2] / sums[..., -1].clamp(min=1e-12)
        return self.scale * (cosines - (queries[..., -2, None] + class_hubness[..., None, :]) / 2)

    def forward(self, episode: Episode) -> Outcome:
        if not episode.shots or self._corrects:
            return super().forward(episode)
        everything, described = self.embed(episode.texts), self.describe(episode.descriptions)
        embeddings, labels = everything[: episode.known], episode.labels[: episode.known]
        if self.memory:
            self.memory.remember(embeddings, labels)
        prototypes = embeddings if described is None else embeddings + described[labels]
        sizes = [self._widened(size) for size in self._member_sizes or ()] or embeddings.shape[1]
        members = zip(embeddings.split(sizes, 1), prototypes.split(sizes, 1), strict=True)
        losses = torch.stack([self._pair_loss(*member, labels) for member in members])
        loss = losses.mean() * len(episode.targets)
        logits = self.score(*episode.split(everything), described)
        # That loss only ranks scores within a query. A "none" threshold needs scores that are
        # comparable across queries, so the episode's loss is added.
        return Outcome(
            loss + episode.loss(logits) if episode.none_queries else loss, logits, everything
        )

    def _pair_loss(self, embeddings: Tensor, prototypes: Tensor, labels: Tensor) -> Tensor:
        """The mean loss of N texts [N, D] against the one-shot prototypes [N, D] that they make."""
        embeddings, prototypes = F.normalize(embeddings, dim=1), F.normalize(prototypes, dim=1)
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
        return (losses * pairs).sum() / pairs.sum()

    def _widened(self, size: int) -> int:
        """The width that an encoder's embedding has here, with the entities' product."""
        return size // 2 * 3 if self.has_inverses else size


def _with_product(head: Tensor, tail: Tensor) -> Tensor:
    """[N, D] each -> [N, 3D], each third at length 1"""
    return F.normalize(torch.stack([head, tail, head * tail], 1), dim=-1).flatten(1)


def _between_entities(description: str) -> SpannedText:
    """`mother: female parent` -> `[subject] mother [object] : female parent`"""
    name, colon, rest = description.partition(": ")
    statement = f"subject {name} object"
    spans = (0, len("subject")), (len(statement) - len("object"), len(statement))
    return SpannedText(f"{statement} {colon}{rest}", spans)
