"""The contract: a learner is an `nn.Module` that turns an episode into an `Outcome`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from metacl.data import Corpus
from metacl.episodes import Batch, Episode
from metacl.errors import InputError
from metacl.learners.support import Scorer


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
        """With the usual loss: the queries' summed cross-entropy, "none" included."""
        return cls(episode.loss(logits), logits, embeddings)


def _keeping_arguments(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap a constructor to record its arguments, so that a run can build the learner again."""

    @functools.wraps(init)
    def keep(self: nn.Module, *positional: Any, **named: Any) -> None:
        init(self, *positional, **named)
        call = inspect.signature(init).bind(self, *positional, **named)
        call.apply_defaults()
        # A subclass's constructor returns after its parent's, so the subclass's arguments are kept.
        vars(self)["_arguments"] = dict(list(call.arguments.items())[1:])

    return keep


class Learner(nn.Module):
    """An optional base class: any module whose `forward` returns an `Outcome` is a learner.

    It may also define `layer_groups()`, which maps names to lists of parameters. One that adapts
    may define `before_adaptation(episode)`, for the queries' logits [Q, C] before it does.

    Args:
        encoder: a module from N texts to embeddings [N, D].

    Attributes:
        tasks: the kinds of task that it trains on.
        zero_shot: whether it can classify by the classes' descriptions alone, with no support.
        has_fixed_head: whether it keeps weights of its own for the first class of an episode, the
            second and so on. `check_learner` then allows the classes' order to matter.
    """

    tasks: tuple[type[Batch], ...] = (Episode,)
    zero_shot = False
    has_fixed_head = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            cls.__init__ = _keeping_arguments(cls.__init__)  # type: ignore[method-assign]

    @_keeping_arguments
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, episode: Any) -> Outcome:
        raise NotImplementedError

    def check_shots(self, shots: int) -> None:
        """Raise `InputError` if the learner cannot take this many examples a class."""


class MetricLearner(Learner):
    """A learner that embeds each text alone and then compares embeddings.

    A subclass writes `score`. Tests call that and not `forward`, so that they embed each text once.

    Attributes:
        uses_descriptions: whether `score` is given the classes' embedded descriptions.
        scores_classes_apart: whether a class's score depends on that class alone.
        scores_stacked_episodes: whether `score` takes a leading axis of episodes. Like the one
            before, it is not inherited by a subclass that has its own `score`.
    """

    uses_descriptions = False
    scores_classes_apart = False
    scores_stacked_episodes = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        score = vars(cls).get("score")
        if score is None:
            return
        for promise in ("scores_classes_apart", "scores_stacked_episodes"):
            setattr(cls, promise, vars(cls).get(promise, False))
        if len(inspect.signature(score).parameters) == 3:  # it leaves `described` out
            cls.score = lambda self, support, queries, described=None: score(self, support, queries)  # type: ignore[method-assign]

    def embed(self, texts: Sequence[str]) -> Tensor:
        """[N, D]"""
        return self.encoder(texts)

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        """Support [C, K, D], queries [Q, D] and descriptions [C, D] -> logits [Q, C].

        A learner that uses no descriptions may leave the last argument out.
        """
        raise NotImplementedError

    def score_unequal(
        self, support: Sequence[Tensor], queries: Tensor, described: Tensor | None = None
    ) -> Tensor:
        """`score` for classes of unequal size: C of [K_c, D], [Q, D] and [C, D] -> [Q, C].

        This is exact for a learner that scores classes apart. For another, each smaller class
        repeats its examples until it is as large as the largest; override it to do better.
        """
        sizes = np.array([len(examples) for examples in support])
        if not self.scores_classes_apart:
            turns = torch.arange(sizes.max(), device=queries.device)
            filled = [examples[turns % max(1, len(examples))] for examples in support]
            return self.score(torch.stack(filled), queries, described)
        groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
        scores = [
            self.score(
                torch.stack([support[class_id] for class_id in ids.tolist()]),
                queries,
                None if described is None else described[ids],
            )
            for ids in groups
        ]
        return torch.cat(scores, 1)[:, np.concatenate(groups).argsort()]

    def condition(self, support: Corpus) -> Scorer:
        """Embed a support set once, and return a function from Q texts to logits [Q, C]."""
        described = self.describe([support.descriptions.get(label) for label in support.classes])
        if support:
            by_class = self.embed(support.texts)[np.argsort(support.class_ids, kind="stable")]
        else:
            assert described is not None
            by_class = described[:0]
        examples = by_class.split(support.sizes.tolist())
        return lambda queries: self.score_unequal(examples, self.embed(queries), described)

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


class FittedLearner(MetricLearner):
    """Fits a classifier to all of the support's examples, so its classes may be of any sizes.

    A class's description, if it is used, counts as one more example.
    """

    scores_stacked_episodes = True

    def fit_and_score(self, examples: Tensor, labels: Tensor, queries: Tensor) -> Tensor:
        """Examples [..., N, D], one-hot labels [N, C] and queries [..., Q, D] -> [..., Q, C]."""
        raise NotImplementedError

    def score(self, support: Tensor, queries: Tensor, described: Tensor | None = None) -> Tensor:
        return self.score_unequal(support.unbind(-3), queries, described)

    def score_unequal(
        self, support: Sequence[Tensor], queries: Tensor, described: Tensor | None = None
    ) -> Tensor:
        if described is not None:
            pairs = zip(support, described.split(1, -2), strict=True)
            support = [torch.cat(pair, -2) for pair in pairs]
        labels = torch.block_diag(*(queries.new_ones(own.shape[-2], 1) for own in support))
        return self.fit_and_score(torch.cat(list(support), -2), labels, queries)


def check_shots(learner: nn.Module, shots: int) -> None:
    """Refuse a number of examples a class that the learner cannot take."""
    if not shots and not getattr(learner, "zero_shot", False):
        raise InputError(
            f"the learner {type(learner).__name__} needs examples and cannot take 0 shots; "
            "`described` can, and `proto` or `ridge` with learner.descriptions=true"
        )
    if isinstance(learner, Learner):
        learner.check_shots(shots)
