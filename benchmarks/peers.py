"""The GloVe-CNN as it is usually written, and the peers' training steps on it."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

import higher
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.encoders import GloveCNN
from metacl.episodes import Episode

Task = tuple[Tensor, Tensor, Tensor, Tensor]  # support, its labels, queries, their labels


class PlainCNN(nn.Module):
    """Texts padded to 40 tokens, dense gradients, fp32."""

    def __init__(self, ours: GloveCNN) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(ours.words.weight.detach().clone(), freeze=False)
        self.positions = nn.Embedding(160, 5)
        self.convolution = nn.Conv1d(60, 230, 3, padding=1)

    def states(self, features: Tensor) -> Tensor:
        """[N, 40, 3] -> [N, 230, 40]"""
        parts = [self.words(features[..., 0]), self.positions(features[..., 1:]).flatten(2)]
        return self.convolution(torch.cat(parts, 2).mT)

    def forward(self, features: Tensor) -> Tensor:
        return self.states(features).relu().max(2).values


def as_tensors(encoder: GloveCNN, episodes: list[Episode]) -> Iterator[Task]:
    """Drawn, tokenised and padded ahead of the timing, which favours the peer."""

    def padded(texts: list[str]) -> Tensor:
        features = encoder.tokenise(texts).features
        return F.pad(features, (0, 0, 0, 40 - features.shape[1]))

    return cycle(
        [(padded(e.support), e.support_labels, padded(e.queries), e.targets) for e in episodes]
    )


def prototypical_loss(model: Callable[[Tensor], Tensor], task: Task) -> Tensor:
    support, labels, queries, targets = task
    prototypes = model(support).view(int(labels.max()) + 1, -1, 230).mean(1)
    logits = -(model(queries)[:, None] - prototypes).square().sum(2)
    return F.cross_entropy(logits, targets)


def training_step(
    model: nn.Module, tasks: Iterator[Task], loss: Callable[[Any, Task], Tensor] = prototypical_loss
) -> Callable[[], None]:
    optimizer = torch.optim.SGD(model.parameters(), 0.001)

    def step() -> None:
        optimizer.zero_grad()
        loss(model, next(tasks)).backward()
        optimizer.step()

    return step


def maml_step(library: str, encoder: PlainCNN, tasks: Iterator[Task]) -> Callable[[], None]:
    """One inner step with a fixed 5-way head, as each library's own examples do it."""
    import learn2learn

    model = nn.Sequential(encoder, nn.Linear(230, 5))
    inner, outer = (torch.optim.SGD(model.parameters(), 0.01) for _ in range(2))
    wrapped = learn2learn.algorithms.MAML(model, lr=0.01)

    def step() -> None:
        support, labels, queries, targets = next(tasks)
        outer.zero_grad()
        if library == "learn2learn":
            clone = wrapped.clone()
            clone.adapt(F.cross_entropy(clone(support), labels))
            F.cross_entropy(clone(queries), targets).backward()
        else:
            with higher.innerloop_ctx(model, inner, copy_initial_weights=False) as (clone, steps):
                steps.step(F.cross_entropy(clone(support), labels))
                F.cross_entropy(clone(queries), targets).backward()
        outer.step()

    return step


def unrolled_window(model: PlainCNN, tasks: Iterator[Task], steps: int) -> Callable[[], None]:
    """A window of updates and the gradient of its summed loss by each layer's rate."""
    optimizer = torch.optim.SGD(
        [{"params": layer.parameters()} for layer in model.children()], 0.01
    )
    rates = torch.full([3], 0.01, requires_grad=True)

    def window() -> None:
        with higher.innerloop_ctx(model, optimizer, override={"lr": list(rates)}) as (clone, inner):
            losses = []
            for _ in range(steps):
                losses.append(prototypical_loss(clone, next(tasks)))
                inner.step(losses[-1])
            torch.autograd.grad(sum(losses), rates)

    return window


def bare_triplet_update(table: Tensor) -> Callable[[], None]:
    """The triplet network on 64 random triplets of cached embeddings, with no mining."""
    network = nn.Sequential(nn.Linear(768, 200), nn.Tanh(), nn.Dropout(0.4), nn.Linear(200, 40))
    optimizer = torch.optim.Adam(network.parameters(), 2e-5)

    def update() -> None:
        anchors, positives, negatives = network(table[torch.randint(len(table), [192])]).chunk(3)
        gap = F.cosine_similarity(anchors, negatives) - F.cosine_similarity(anchors, positives)
        optimizer.zero_grad()
        (gap + 0.4).relu().mean().backward()
        optimizer.step()

    return update
