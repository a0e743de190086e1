"""The contract: a learner is an `nn.Module` that turns an episode into an `Outcome`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from metacl.encoders import Encoder
from metacl.episodes import Batch, Episode


class Outcome(NamedTuple):
    """A learner's answer to one episode.

    Attributes:
        loss: a scalar, summed over the queries.
        logits: [Q, C] the queries' scores.
        embeddings: [N, D] one for each of `episode.texts`; the difficulty is measured on them.
    """

    loss: Tensor
    logits: Tensor
    embeddings: Tensor

    @classmethod
    def of(cls, episode: Batch, logits: Tensor, embeddings: Tensor) -> "Outcome":
        """With the usual loss: the queries' summed cross-entropy."""
        return cls(F.cross_entropy(logits, episode.targets, reduction="sum"), logits, embeddings)


class Learner(nn.Module):
    """An optional base class: any module whose `forward` returns an `Outcome` is a learner.

    It may also define `layer_groups()`, which maps names to lists of parameters.

    Attributes:
        tasks: the kinds of task that it trains on.
    """

    tasks: tuple[type[Batch], ...] = (Episode,)

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, episode: Any) -> Outcome:
        raise NotImplementedError

    def check_shots(self, shots: int) -> None:
        """Raise `InputError` if the learner cannot take this many examples a class."""


class MetricLearner(Learner):
    """A learner that embeds each text alone and then compares embeddings.

    Meta-testing relies on that: it embeds each text once and scores many episodes at a time.
    """

    uses_descriptions = False

    def embed(self, texts: Sequence[str]) -> Tensor:
        """[N, D]"""
        return self.encoder(texts)

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        """Support [..., C, K, D], queries [..., Q, D], descriptions [..., C, D] -> [..., Q, C]."""
        raise NotImplementedError

    def describe(self, descriptions: Sequence[str | None]) -> Tensor | None:
        """[C, D] the classes' embedded descriptions, zero for a class that has none."""
        if not (self.uses_descriptions and any(descriptions)):
            return None
        embeddings = self.embed([words or "" for words in descriptions])
        return embeddings * embeddings.new_tensor([[bool(words)] for words in descriptions])

    def forward(self, episode: Episode) -> Outcome:
        embeddings = self.embed(episode.texts)
        described = self.describe(episode.descriptions) if self.uses_descriptions else None
        return Outcome.of(episode, self.score(*episode.split(embeddings), described), embeddings)


def layer_groups(model: nn.Module) -> dict[str, list[nn.Parameter]]:
    """The model's trainable parameters by layer group, each in the first group that names it.

    The groups are those of the model's own `layer_groups()` or else its children, with those of
    a metacl encoder in that encoder's place.
    """
    named: list[tuple[str, Any]] = []
    if hasattr(type(model), "layer_groups"):
        named += model.layer_groups().items()  # type: ignore[operator]
    else:
        for name, child in model.named_children():
            split = isinstance(child, Encoder)
            named += layer_groups(child).items() if split else [(name, child.parameters())]
    placed: set[nn.Parameter] = set()
    groups: dict[str, list[nn.Parameter]] = {}
    for name, weights in [*named, ("other", model.parameters())]:
        for weight in weights:
            if weight.requires_grad and weight not in placed:
                placed.add(weight)
                groups.setdefault(name, []).append(weight)
    return groups


@contextmanager
def differentiable(twice: bool = True) -> Iterator[None]:
    """Gradients on, without the kernels that cannot give them.

    cuDNN's LSTM has no derivative in evaluation mode, and neither it nor fused attention a second.
    """
    had_cudnn = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH) if twice else nullcontext():
            yield
    finally:
        torch.backends.cudnn.enabled = had_cudnn
