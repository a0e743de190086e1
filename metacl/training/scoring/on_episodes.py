"""Testing on a fixed list of episodes."""

import hashlib
import json
import math
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.data import Corpus
from metacl.data.corpus import content_key
from metacl.data.tasks import Task
from metacl.encoders.base import evaluating
from metacl.encoders.frozen import embed_ahead
from metacl.episodes import CollectionSampler, Episode, EpisodeSampler, Stage
from metacl.episodes.collection import possible_shots, usable_tasks
from metacl.episodes.episode import distinct_texts
from metacl.episodes.none_of_the_above import most_accurate_threshold, query_weights, with_threshold
from metacl.learners.scoring import episode_logits
from metacl.training.results.result import Conditions
from metacl.training.scoring.scores import Score, TaskScore

TEST_SEED = 2021
_FEWEST_EPISODES = 2  # an interval needs two

# Logits [some episodes, Q, C], and their targets [some episodes, Q].
Answers = list[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class EpisodeTest:
    """Episodes that any learner can be scored on.

    Attributes:
        none_rate: the weight of the queries that belong to none of their episode's classes.
        sources: for the episodes of a collection, each task's source.
        threshold_from: other episodes, on which to choose the threshold for "none". By default it
            is tuned on these same ones, which is fair only in validation.
    """

    episodes: Sequence[Episode]
    none_rate: float = 0.0
    sources: Mapping[str, str] | None = None
    threshold_from: "EpisodeTest | None" = None

    @classmethod
    def draw(
        cls,
        corpus: Corpus,
        ways: int,
        shots: int,
        count: int = 1000,
        queries: int = 5,
        none_rate: float = 0.0,
        seed: int = TEST_SEED,
        name: str = "a test episode",
    ) -> Self:
        """`queries` is an upper limit, and `name` is what an error calls an episode."""
        queries = max(1, min(queries, int(corpus.sizes.min()) - shots))
        sampler = EpisodeSampler(corpus, shots, queries, seed=seed, none_rate=none_rate)
        sampler.check(Stage(ways), name)
        return cls(sampler.draw(Stage(ways), count), none_rate)

    @classmethod
    def draw_from_tasks(
        cls,
        tasks: Sequence[Task],
        ways: int,
        shots: Sequence[int],
        count: int = 1000,
        queries: int = 5,
        seed: int = TEST_SEED,
    ) -> Self:
        """Share about `count` episodes evenly among the tasks and the shots that each can give.

        `ways` and `queries` are upper limits. A task's episodes do not depend on the other tasks.
        """
        tasks, choices = usable_tasks(tasks, shots), sorted(set(shots))
        groups = [(task, k) for task in tasks for k in possible_shots(task, choices)]
        each = max(_FEWEST_EPISODES, math.ceil(count / len(groups)))
        episodes: list[Episode] = []
        for task, k in groups:
            own_seed = zlib.crc32(ascii((seed, task.name, k)).encode())
            sampler = CollectionSampler([replace(task, weight=1)], [k], queries, seed=own_seed)
            episodes += sampler.draw(Stage(ways), each)
        return cls(episodes, sources={task.name: task.source for task in tasks})

    @property
    def conditions(self) -> Conditions:
        ways = max(episode.ways for episode in self.episodes)
        shots = sorted({episode.shots for episode in self.episodes})
        return Conditions(ways=ways, shots=tuple(shots), none_rate=self.none_rate)

    @property
    def is_described(self) -> bool:
        return any(episode.corpus.descriptions for episode in self.episodes)

    def score(self, learner: nn.Module, threshold: float | None = None) -> Score:
        """The mean accuracy. A query whose best logit is under `threshold` is answered "none"."""
        if self.sources is not None:
            return self._score_tasks(learner, self.sources)
        answers = _answers(learner, self.episodes)
        if self.threshold_from:
            threshold = self.threshold_from.best_threshold(learner)
        elif self.none_rate and threshold is None:
            threshold = _best_threshold(answers, self.none_rate)
        return Score.of(*_figures(answers, self.none_rate, threshold))

    def fingerprint(self) -> str:
        """Equal for tests that show the same texts in the same places, with the same targets."""
        texts, places = distinct_texts(self.episodes)
        # Two objects with equal content are one text.
        numbers: dict[str, int] = {}
        number_of = [numbers.setdefault(content_key(text), len(numbers)) for text in texts]
        places = np.array(number_of, dtype="<i8")[places]
        labels = torch.cat([episode.labels for episode in self.episodes]).numpy().astype("<i8")
        layouts = [(episode.task, episode.shots, len(episode.texts)) for episode in self.episodes]
        about = json.dumps([*numbers, layouts, sorted((self.sources or {}).items())])
        return hashlib.sha256(about.encode() + places.tobytes() + labels.tobytes()).hexdigest()

    def best_threshold(self, learner: nn.Module) -> float:
        """The threshold for "none" that is most accurate on these episodes."""
        return _best_threshold(_answers(learner, self.episodes), self.none_rate)

    def _score_tasks(self, learner: nn.Module, sources: Mapping[str, str]) -> Score:
        by_task: dict[str, list[Episode]] = defaultdict(list)
        for episode in self.episodes:
            by_task[str(episode.task)].append(episode)
        scores = []
        for task, episodes in by_task.items():
            accuracies, losses = _figures(_answers(learner, episodes))
            shots = np.array([episode.shots for episode in episodes])
            for k in np.unique(shots).tolist():
                own = np.flatnonzero(shots == k)
                setting = {"task": task, "source": sources[task], "ways": episodes[own[0]].ways}
                scores.append(TaskScore.of(accuracies[own], losses[own], shots=k, **setting))
        return Score.of_tasks(scores)


def _answers(learner: nn.Module, episodes: Sequence[Episode]) -> Answers:
    embed_ahead(learner, (episode.texts for episode in episodes))
    answers, done = [], 0
    with evaluating(learner):
        for logits in episode_logits(learner, episodes):
            labels = torch.stack([each.labels for each in episodes[done : done + len(logits)]])
            answers.append((logits.float().cpu(), labels[:, -logits.shape[1] :]))
            done += len(logits)
    return answers


def _best_threshold(answers: Answers, none_rate: float) -> float:
    logits = torch.cat([logits.flatten(0, 1) for logits, _ in answers])
    targets = torch.cat([targets.flatten() for _, targets in answers])
    return most_accurate_threshold(logits, targets, none_rate)


def _figures(
    answers: Answers, none_rate: float = 0.0, threshold: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each episode's accuracy and loss, in which "none" queries weigh exactly `none_rate`."""
    accuracies: list[Tensor] = []
    losses: list[Tensor] = []
    for logits, targets in answers:
        is_none = targets == logits.shape[2]
        if threshold is not None:
            logits = with_threshold(logits, threshold)
        rights = (logits.argmax(2) == targets).double()
        errors = F.cross_entropy(logits.mT, targets, reduction="none")
        for figures, values in ((accuracies, rights), (losses, errors)):
            if none_rate:
                figures.append((query_weights(is_none, none_rate) * values).sum(1))
            else:
                figures.append(values.mean(1))
    return torch.cat(accuracies).numpy(), torch.cat(losses).numpy()
