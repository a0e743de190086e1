"""Taking in a support set once, and then answering queries that have no labels."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.data import Corpus
from metacl.episodes import Episode
from metacl.learners.autograd import with_gradients_if_needed

# Q texts -> logits [Q, C], whose columns are the support's classes in order.
Scorer = Callable[[Sequence[str]], Tensor]


def condition(learner: nn.Module, support: Corpus) -> Scorer:
    """Any learner's scorer for this support, whose classes may differ in size."""
    if hasattr(type(learner), "condition"):
        scorer = with_gradients_if_needed(learner.condition)(support)  # type: ignore[arg-type]
    else:
        scorer = _through_episodes(learner, support)
    scorer = with_gradients_if_needed(scorer)
    return lambda queries: scorer(queries).detach()


def _through_episodes(learner: nn.Module, support: Corpus) -> Scorer:
    """A scorer for a learner that has only `forward`, which wraps the queries in an episode.

    An episode has the same K for all classes, so a smaller class repeats its rows. `forward` also
    computes a loss, so the queries get dummy targets of 0. The learner contract forbids the logits
    to depend on them.
    """
    class_ids, shots = np.arange(len(support.classes)), int(support.sizes.max())
    turns = np.arange(shots) % np.maximum(support.sizes, 1)[:, None]
    # In the order given, as `MetricLearner.condition` has them, since a learner may depend on it.
    starts = np.cumsum(support.sizes) - support.sizes
    rows = np.argsort(support.class_ids, kind="stable")[starts[:, None] + turns].ravel()
    texts, labels = [support.texts[row] for row in rows], torch.from_numpy(class_ids.repeat(shots))

    def logits(queries: Sequence[str]) -> Tensor:
        padded = F.pad(labels, (0, len(queries)))
        episode = Episode([*texts, *queries], padded, rows, class_ids, support, shots)
        return learner(episode.to(next(learner.parameters()).device)).logits

    return logits
