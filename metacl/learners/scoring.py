"""A learner's logits on many episodes, by the quickest way that it allows."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.episodes import Episode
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


def _embedding_once(learner: MetricLearner, episodes: Sequence[Episode]) -> Iterator[Tensor]:
    texts = list(chain.from_iterable(episode.texts for episode in episodes))
    # Episodes of one corpus share its objects. Identity also serves inputs that have no hash.
    identities = np.fromiter(map(id, texts), np.uint64, len(texts))
    _, firsts, places = np.unique(identities, return_index=True, return_inverse=True)
    # Embed in order of appearance, since a batch's make-up can change the last digits.
    table = learner.embed([texts[first] for first in np.sort(firsts)])
    rows = torch.from_numpy(firsts.argsort().argsort()[places]).to(table.device)
    descriptions = _Descriptions(learner, episodes)
    score = with_gradients_if_needed(learner.score)

    done = 0
    for group in _alike(episodes, descriptions):
        ways, shots, size = group[0].ways, group[0].shots, len(group[0].texts)
        own = rows[done : done + len(group) * size].view(len(group), size)
        done += own.numel()
        support = F.embedding(own[:, : ways * shots], table).unflatten(1, (ways, shots))
        queries = F.embedding(own[:, ways * shots :], table)
        described = descriptions.of(group)
        if learner.scores_stacked_episodes:
            yield score(support, queries, described).detach()
        else:
            words = [None] * len(group) if described is None else described
            each = zip(support, queries, words, strict=True)
            yield torch.stack([score(*episode).detach() for episode in each])


class _Descriptions:
    """The embedded descriptions of these episodes' classes, if the learner uses them."""

    def __init__(self, learner: MetricLearner, episodes: Sequence[Episode]) -> None:
        used = episodes if learner.uses_descriptions else ()
        distinct = dict.fromkeys(words for episode in used for words in episode.descriptions)
        self._rows = {words: row for row, words in enumerate(distinct)}
        self._table = learner.describe(list(distinct))

    def exist_for(self, episode: Episode) -> bool:
        return self._table is not None and any(episode.descriptions)

    def of(self, group: Sequence[Episode]) -> Tensor | None:
        """[episodes, C, D]"""
        if self._table is None or not self.exist_for(group[0]):
            return None
        rows = [[self._rows[words] for words in episode.descriptions] for episode in group]
        return self._table[torch.tensor(rows)]


def _alike(episodes: Sequence[Episode], descriptions: _Descriptions) -> Iterator[list[Episode]]:
    """Runs of consecutive episodes that can be stacked, each of bounded size."""

    def shape(episode: Episode) -> tuple[int, int, int, bool]:
        return len(episode.texts), episode.ways, episode.shots, descriptions.exist_for(episode)

    for (size, *_), same_shape in groupby(episodes, shape):
        run, step = list(same_shape), max(1, _TEXTS_SCORED_TOGETHER // size)
        for start in range(0, len(run), step):
            yield run[start : start + step]
