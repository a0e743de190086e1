"""A learner's logits on many episodes, by the quickest way that it allows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.episodes.episode import Episode, distinct_texts
from metacl.learners.autograd import with_gradients_if_needed
from metacl.learners.learner import MetricLearner

_TEXTS_SCORED_TOGETHER = 4096


def episode_logits(learner: nn.Module, episodes: Sequence[Episode]) -> Iterator[Tensor]:
    """Logits [some episodes, Q, C], in order, until all are done. Call it in evaluation mode.

    A `MetricLearner` embeds each text once. Any other learner is given one episode at a time.
    """
    if isinstance(learner, MetricLearner):
        return _embedding_once(learner, episodes)
    device = next(learner.parameters()).device
    forward = with_gradients_if_needed(learner)
    return (forward(episode.to(device)).logits.detach()[None] for episode in episodes)


@contextmanager
def sharing_embeddings(learner: nn.Module) -> Iterator[None]:
    """Make a `MetricLearner` embed each text once in this block, where its weights must stay."""
    if not isinstance(learner, MetricLearner):
        yield
        return
    known: dict[str, Tensor] = {}
    embed = learner.embed

    def remembered(texts: Sequence[str]) -> Tensor:
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, embed(new), strict=True))
        return torch.stack([known[text] for text in texts])

    vars(learner)["embed"] = remembered
    try:
        yield
    finally:
        del vars(learner)["embed"]


def _embedding_once(learner: MetricLearner, episodes: Sequence[Episode]) -> Iterator[Tensor]:
    texts, places = distinct_texts(episodes)
    table = learner.embed(texts)
    rows = torch.from_numpy(places).to(table.device)
    described_in = _embedded_descriptions(learner, episodes)
    score = with_gradients_if_needed(learner.score)

    done = 0
    for group in _stackable(episodes, learner.uses_descriptions):
        ways, shots, size = group[0].ways, group[0].shots, len(group[0].texts)
        own = rows[done : done + len(group) * size].view(len(group), size)
        done += own.numel()
        support = F.embedding(own[:, : ways * shots], table).unflatten(1, (ways, shots))
        queries = F.embedding(own[:, ways * shots :], table)
        described = described_in(group)
        if learner.scores_stacked_episodes:
            yield score(support, queries, described).detach()
        else:
            words = [None] * len(group) if described is None else described
            each = zip(support, queries, words, strict=True)
            yield torch.stack([score(*episode).detach() for episode in each])


def _embedded_descriptions(
    learner: MetricLearner, episodes: Sequence[Episode]
) -> Callable[[list[Episode]], Tensor | None]:
    """A function from some of these episodes to their descriptions [episodes, C, D], if in use."""
    used = episodes if learner.uses_descriptions else ()
    distinct = dict.fromkeys(words for episode in used for words in episode.descriptions)
    row_of = {words: row for row, words in enumerate(distinct)}
    table = learner.describe(list(distinct))

    def described_in(group: list[Episode]) -> Tensor | None:
        if table is None or not any(group[0].descriptions):
            return None
        return table[torch.tensor([[row_of[w] for w in each.descriptions] for each in group])]

    return described_in


def _stackable(episodes: Sequence[Episode], uses_descriptions: bool) -> Iterator[list[Episode]]:
    """Runs of consecutive episodes of one shape, each of bounded size."""

    def shape(episode: Episode) -> tuple[int, int, int, bool]:
        is_described = uses_descriptions and any(episode.descriptions)
        return len(episode.texts), len(episode.class_ids), episode.shots, is_described

    for (size, *_), same_shape in groupby(episodes, shape):
        run, step = list(same_shape), max(1, _TEXTS_SCORED_TOGETHER // size)
        for start in range(0, len(run), step):
            yield run[start : start + step]
