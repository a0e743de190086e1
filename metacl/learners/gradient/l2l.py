"""learn2learn's own algorithms, as learners."""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from metacl.episodes import Episode
from metacl.errors import require
from metacl.learners.base import Learner, Outcome
from metacl.learners.gradient.checkpointing import refusing_checkpoints
from metacl.learners.gradient.maml import prototype_head
from metacl.rates.functional import call_with, differentiable


class L2LGradient(Learner):
    """An encoder adapted by learn2learn's `MAML`, `MetaSGD` or `GBML`.

    Their modules have a fixed width, so the head stays outside: it starts from the support's
    prototypes and takes plain gradient steps, as in metacl's MAML.

    Args:
        algorithm: `MAML`, `MetaSGD` or `GBML`.
        inner_rate: the rate of the inner steps; MetaSGD starts from it.
        inner_steps: how many inner steps.
        first_order: treat the inner gradients as constants.
        scale: multiplies the logits.
        transform: GBML's map from a parameter to a module; by default a learned scale.
    """

    def __init__(
        self,
        encoder: Any,
        algorithm: Literal["MAML", "MetaSGD", "GBML"] = "MAML",
        inner_rate: PositiveFloat = 0.01,
        inner_steps: PositiveInt = 1,
        first_order: bool = False,
        scale: PositiveFloat = 1.0,
        *,
        transform: Any = None,
    ) -> None:
        super().__init__(encoder)
        l2l = require("learn2learn", "learn2learn")
        self.inner_rate, self.inner_steps, self.scale = inner_rate, inner_steps, scale
        for module in encoder.modules():
            if isinstance(module, nn.Embedding):
                module.sparse = False
        # The wrapper gets only the trainable weights, since MetaSGD cannot take frozen ones.
        named = {name: w for name, w in encoder.named_parameters() if w.requires_grad}
        self.names = list(named)
        options: dict[str, Any] = {"lr": inner_rate, "first_order": first_order}
        if algorithm == "GBML":
            options["transform"] = transform or (lambda weight: l2l.nn.Scale(weight.shape))
        wrap = getattr(l2l.algorithms, algorithm)
        self.inner_loop = wrap(nn.ParameterList(named.values()), **options)

    def forward(self, episode: Episode) -> Outcome:
        def embed(texts: list[str]) -> Tensor:
            weights = dict(zip(self.names, clone.module.parameters(), strict=True))
            return call_with(self.encoder, weights, texts)

        second_order = torch.is_grad_enabled() and not self.inner_loop.first_order
        with differentiable(twice=second_order):
            unadapted = self.encoder(episode.support)
            head = prototype_head(unadapted, episode.ways)
            clone = self.inner_loop.clone()
            for _ in range(self.inner_steps):
                head = [part.view_as(part) for part in head]
                logits = self.scale * F.linear(embed(episode.support), *head)
                loss = F.cross_entropy(logits, episode.support_labels)
                by_head = torch.autograd.grad(
                    loss, head, create_graph=second_order, retain_graph=True
                )
                # MetaSGD also needs every weight to take part in the loss.
                unused = sum(weight.flatten()[0] for weight in clone.module.parameters())
                with refusing_checkpoints(self.encoder, unadapted):
                    clone.adapt(loss + 0 * unused, first_order=not second_order)
                head = [p - self.inner_rate * g for p, g in zip(head, by_head, strict=True)]
        embeddings = embed(episode.queries)
        logits = self.scale * F.linear(embeddings, *head)
        return Outcome.of(episode, logits, torch.cat([unadapted, embeddings]))


class L2LPrototypical(Learner):
    """learn2learn's `PrototypicalClassifier` on an encoder.

    Args:
        distance: `euclidean`, which is squared, or `cosine`.
        scale: multiplies the logits.
    """

    def __init__(
        self,
        encoder: Any,
        distance: Literal["euclidean", "cosine"] = "euclidean",
        scale: PositiveFloat = 1.0,
    ) -> None:
        super().__init__(encoder)
        l2l = require("learn2learn", "learn2learn")
        self.classifier, self.scale = l2l.nn.PrototypicalClassifier(distance=distance), scale

    def forward(self, episode: Episode) -> Outcome:
        embeddings = self.encoder(episode.texts)
        support, queries = episode.split(embeddings)
        self.classifier.fit_(support.flatten(0, 1), episode.support_labels)
        return Outcome.of(episode, self.scale * self.classifier(queries), embeddings)
