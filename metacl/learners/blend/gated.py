"""The learner that trains a `Gate` across tasks."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from metacl.data.tasks import NAME_TEMPLATES
from metacl.episodes import Episode
from metacl.learners.blend.blend import CentredSupport
from metacl.learners.blend.gate import Gate, Part, measure, parts_of
from metacl.learners.learner import MetricLearner, Outcome

Share = Annotated[float, Field(ge=0, le=1)]


class GatedBlend(MetricLearner):
    """Adds ridge, prototype and nearest-example scores, with weights that a gate sets per task.

    This is the head of `fit`. The gate does not depend on an embedding's width, so one that is
    trained on small encoders serves larger ones too.

    Args:
        name_dropout: the share of training episodes that hide the class names.
        part_dropout: the share that show only one part of the embedding, as one encoder would.
    """

    uses_descriptions = zero_shot = True

    def __init__(self, encoder: Any, name_dropout: Share = 0.1, part_dropout: Share = 0.1) -> None:
        super().__init__(encoder)
        self.name_dropout, self.part_dropout = name_dropout, part_dropout
        self.gate, self.parts = Gate(), parts_of(encoder)

    def embed(self, texts: Sequence[str]) -> Tensor:
        return F.normalize(self.encoder(texts), dim=-1)

    def describe(self, descriptions: Sequence[str | None]) -> Tensor | None:
        if not any(descriptions):
            return None
        sentences = [form.format(words or "") for words in descriptions for form in NAME_TEMPLATES]
        means = F.normalize(self.embed(sentences).unflatten(0, (len(descriptions), -1)).mean(1))
        return means * means.new_tensor([[bool(words)] for words in descriptions])

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        return self.score_unequal(support.unbind(), queries, described)

    def score_unequal(
        self, support: Sequence[Tensor], queries: Tensor, described: Tensor | None = None
    ) -> Tensor:
        examples, ways, parts = torch.cat(list(support)), len(support), self.parts
        if self.training:
            hides_names, hides_parts = torch.rand(2).tolist()
            if len(examples) and hides_names < self.name_dropout:
                described = None
            if hides_parts < self.part_dropout:
                parts = [Part(parts[int(torch.randint(len(parts), ()))].columns, parts[0].role)]
        sizes = torch.tensor([len(each) for each in support], device=examples.device)
        labels = torch.repeat_interleave(sizes)
        names = examples[:0] if described is None else described
        named = names.any(1).nonzero()[:, 0]
        task = CentredSupport.of(examples, labels, names[named], named, ways)
        return self.gate(task, parts, measure(task, parts)).head.scores(queries)

    def forward(self, episode: Episode) -> Outcome:
        loss, logits, embeddings = super().forward(episode)
        # Normalise the loss, so that a task with more queries or classes does not outweigh the
        # others.
        loss = loss / len(episode.targets) / math.log(episode.ways) ** 0.5
        return Outcome(loss, logits, embeddings)
