"""Choosing a run's test, refusing an impossible one before any work, and taking it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import Labelled, TaskCollection
from metacl.encoders.devices import own_random_state
from metacl.episodes.curriculum import require_count
from metacl.episodes.episode import Episode, distinct_texts
from metacl.errors import InputError, warn
from metacl.learners import Outcome
from metacl.learners.learner import check_shots
from metacl.text import spans_of
from metacl.training.builders.sampling import build_episode_test
from metacl.training.results.result import Result
from metacl.training.runs.none_threshold import none_rate_of, threshold_episodes
from metacl.training.runs.run_folder import RunFolder
from metacl.training.scoring import TEST_SEED, EpisodeTest, RowTest, Score
from metacl.training.scoring.frozen_tests import load_test

BY_ROWS = "this run is tested row by row; pass --ways to test on episodes"

Test = EpisodeTest | RowTest


@dataclass(frozen=True)
class Request:
    """What a caller asks of a test. The fields are the arguments of `Run.test`."""

    corpus: Labelled | None = None
    ways: int | None = None
    shots: int | None = None
    episodes: int | None = None
    descriptions: bool = True
    none_rate: float | None = None
    seed: int | None = None
    episodes_from: Path | None = None

    def __post_init__(self) -> None:
        for name, least in (("ways", 2), ("shots", 0), ("episodes", 1), ("seed", 0)):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least)
        drawing = self.corpus, self.ways, self.shots, self.episodes, self.none_rate, self.seed
        if self.episodes_from and any(value is not None for value in drawing):
            raise InputError(
                "a file of episodes decides the whole test, so it does not go with other data, "
                'ways, shots, a number of episodes, a share of "none" or a seed'
            )


def plan_test(run: RunFolder, request: Request) -> Test:
    test: Test
    if request.episodes_from:
        test = _frozen_test(request.episodes_from, request.descriptions)
    else:
        test = _drawn_test(run, request)
    if isinstance(test, RowTest):
        return test
    warn_of_missing_spans(run, distinct_texts(test.episodes)[0])
    if not run.config.data.by_rows:
        corpora = {episode.corpus for episode in test.episodes}
        classes = {label for corpus in corpora for label in corpus.classes}
        run.warn_of_seen(classes, test.sources and test.sources.values())
    if not test.none_rate:
        return test
    size = test.episodes[0].ways, test.episodes[0].shots
    others = threshold_episodes(run, *size, test.none_rate, test.is_described)
    return replace(test, threshold_from=others)


def check_test(test: Test, learner: nn.Module) -> None:
    """Refuse a learner that cannot take the test's episodes."""
    for shots in test.conditions.shots:
        check_shots(learner, shots)


def take_test(test: Test, learner: nn.Module, descriptions: bool) -> Score:
    """The learner's score, with its accuracy before adaptation if it adapts."""

    def score(answering: nn.Module) -> Score:
        # A fixed seed makes a learner that uses randomness repeatable.
        with own_random_state(TEST_SEED, next(learner.parameters()).device):
            return test.score(answering)

    wants_words = descriptions and getattr(learner, "uses_descriptions", False)
    if wants_words and isinstance(test, EpisodeTest) and not test.is_described:
        warn("this learner uses class descriptions, and this data has none")
    if hasattr(type(learner), "before_adaptation"):
        return replace(score(learner), accuracy_before=score(_Unadapted(learner)).accuracy)
    return score(learner)


class _Unadapted(nn.Module):
    """Answers as a learner does before it adapts to the support."""

    def __init__(self, learner: Any) -> None:
        super().__init__()
        self.learner = learner
        self.training = learner.training

    def forward(self, episode: Episode) -> Outcome:
        logits = self.learner.before_adaptation(episode)
        return Outcome.of(episode, logits, logits.new_empty(0))


def result_of(run: RunFolder, request: Request, test: Test, score: Score, step: int) -> Result:
    """The score of the weights at `step`, with what it was measured on."""
    episodes = test.fingerprint()
    if request.episodes_from:
        data, name = episodes, request.episodes_from.name
    elif request.corpus is not None:
        data, name = request.corpus.fingerprint(), "other data"
    else:
        data, name = run.fingerprints()["test"], run.config.data.test_name
    passes_over_best = run.weights_file(run.which) != run.weights_file("best")
    asked = {"descriptions": request.descriptions, "last_weights": passes_over_best}
    return Result(
        conditions=test.conditions.model_copy(update=asked),
        data=data,
        data_name=name,
        episodes=episodes,
        accuracy=score.accuracy,
        ci95=score.ci95,
        count=score.count,
        accuracy_before=score.accuracy_before,
        accuracies=list(score.accuracies),
        strata=score.strata(),
        step=step,
    )


def _drawn_test(run: RunFolder, request: Request) -> Test:
    config, corpus = run.config, _test_data(run, request.corpus)
    if not request.descriptions:
        corpus = corpus.undescribed()
    size = config.test_size(request.ways, request.shots)
    none_rate = none_rate_of(run, request.none_rate)
    if size is None:
        draws = (request.shots, request.episodes, request.seed) != (None, None, None)
        if draws or none_rate or isinstance(corpus, TaskCollection):
            raise InputError(BY_ROWS)
        return _row_test(run, corpus, request.descriptions)

    ways, shots = size
    if config.data.by_rows and isinstance(corpus, Corpus):
        corpus = _without_small_classes(corpus, shots)
    count = request.episodes or config.test.episodes
    seed = TEST_SEED if request.seed is None else request.seed
    return build_episode_test(config, corpus, ways, request.shots, count, none_rate, seed)


def _frozen_test(path: Path, descriptions: bool) -> EpisodeTest:
    test = load_test(path)
    if descriptions:
        return test
    if not all(episode.shots for episode in test.episodes):
        raise InputError(f"{path} has episodes of 0 shots, which need their descriptions")
    undescribed = [
        replace(e, corpus=Corpus.of_classes(e.corpus.classes, {}), definition=None)
        for e in test.episodes
    ]
    return replace(test, episodes=undescribed)


def warn_of_missing_spans(run: RunFolder, texts: list[str]) -> None:
    if run.manifest["relations"] and texts and not any(map(spans_of, texts)):
        warn("this run was trained on marked entities, and these texts have none")


def _test_data(run: RunFolder, given: Labelled | None) -> Labelled:
    corpus = run.corpus("test") if given is None else given
    if corpus is None and "test" in run.manifest["data"]:
        raise InputError(f"{run.folder} holds no copy of its test inputs; pass them to Run.test")
    if corpus is None:
        data = run.config.data
        keys = "data.test_path" + ("" if data.by_rows else " or data.test_classes")
        raise InputError(
            f"{run.folder} has no test data; pass meta-test a file with --data, or train with "
            f"{'data.test_sources' if data.is_collection else keys}"
        )
    if not corpus:
        raise InputError("there are no labelled texts to test on")
    return corpus


def _row_test(run: RunFolder, test: Corpus, descriptions: bool) -> RowTest:
    train = run.corpus("train")
    if not isinstance(train, Corpus):
        raise InputError(f"{run.folder} holds no copy of its training inputs; {BY_ROWS}")
    if unseen := set(test.classes) - set(train.classes):
        label = min(unseen, key=str)
        raise InputError(f"the run has no class {label!r}; pass --ways to test on episodes")
    return RowTest(train if descriptions else train.undescribed(), test)


def _without_small_classes(corpus: Corpus, shots: int) -> Corpus:
    """Drop classes with too few rows for an episode, which a file of test rows may have."""
    large = corpus.larger_than(shots)
    if large and (left_out := len(corpus.classes) - len(large.classes)):
        warn(f"left out {left_out} class(es) of {shots} rows or fewer")
    return large or corpus
