"""Choosing a run's test, and refusing an impossible one before any work."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import Labelled, TaskCollection
from metacl.encoders.devices import own_random_state
from metacl.episodes import Episode
from metacl.episodes.curriculum import require_count
from metacl.errors import InputError, warn
from metacl.learners import Outcome
from metacl.learners.learner import check_shots
from metacl.text import spans_of
from metacl.training.builders.sampling import build_episode_test
from metacl.training.results.result import Basis, Conditions
from metacl.training.runs.none_threshold import none_rate_of, threshold_episodes
from metacl.training.runs.run_folder import RunFolder
from metacl.training.scoring import TEST_SEED, EpisodeTest, RowTest, Score
from metacl.training.scoring.frozen_tests import load_test

BY_ROWS = "this run is tested row by row; pass --ways to test on episodes"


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


@dataclass(frozen=True)
class RunTest:
    """A test of a run. With "none" queries, the threshold is chosen on `for_threshold`."""

    scored: EpisodeTest | RowTest
    basis: Basis
    for_threshold: EpisodeTest | None = None

    def check(self, learner: nn.Module) -> None:
        """Refuse a learner that cannot take these episodes."""
        for shots in self.basis.conditions.shots:
            check_shots(learner, shots)

    def score(self, learner: nn.Module) -> Score:
        self.check(learner)
        wants_words = self.basis.conditions.descriptions and getattr(
            learner, "uses_descriptions", False
        )
        if wants_words and isinstance(self.scored, EpisodeTest) and not _is_described(self.scored):
            warn("this learner uses class descriptions, and this data has none")
        before = None
        if hasattr(type(learner), "before_adaptation"):
            before = self._plain_score(_Unadapted(learner)).accuracy
        return replace(self._plain_score(learner), accuracy_before=before, basis=self.basis)

    def _plain_score(self, learner: nn.Module) -> Score:
        # A fixed seed makes a learner that uses randomness repeatable.
        with own_random_state(TEST_SEED, next(learner.parameters()).device):
            if self.for_threshold and isinstance(self.scored, EpisodeTest):
                return self.scored.score(learner, self.for_threshold.best_threshold(learner))
            return self.scored.score(learner)


class _Unadapted(nn.Module):
    """Answers as a learner does before it adapts to the support."""

    def __init__(self, learner: Any) -> None:
        super().__init__()
        self.learner = learner
        self.training = learner.training

    def forward(self, episode: Episode) -> Outcome:
        logits = self.learner.before_adaptation(episode)
        return Outcome.of(episode, logits, logits.new_empty(0))


def plan_test(run: RunFolder, request: Request, data_dir: Path | None = None) -> RunTest:
    test: EpisodeTest | RowTest
    if request.episodes_from:
        test = _frozen_test(run, request.episodes_from, request.descriptions)
    else:
        test = _drawn_test(run, request)
    basis = _basis(run, request, test)
    conditions = basis.conditions
    if not (isinstance(test, EpisodeTest) and conditions.ways and conditions.none_rate):
        return RunTest(test, basis)
    setting = conditions.ways, conditions.shots[0], conditions.none_rate, _is_described(test)
    return RunTest(test, basis, threshold_episodes(run, *setting, data_dir))


def _drawn_test(run: RunFolder, request: Request) -> EpisodeTest | RowTest:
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
    warn_of_missing_spans(run, corpus.texts)
    if not config.data.by_rows:
        run.warn_of_seen_classes(corpus)
    elif isinstance(corpus, Corpus):
        corpus = _without_small_classes(corpus, shots)
    count = request.episodes or config.test.episodes
    seed = TEST_SEED if request.seed is None else request.seed
    return build_episode_test(config, corpus, ways, request.shots, count, none_rate, seed)


def _frozen_test(run: RunFolder, path: Path, descriptions: bool) -> EpisodeTest:
    test = load_test(path)
    warn_of_missing_spans(run, [text for episode in test.episodes for text in episode.texts])
    if not run.config.data.by_rows:
        classes = {label for episode in test.episodes for label in episode.classes}
        run.warn_of_seen(classes, test.sources and test.sources.values())
    if descriptions:
        return test
    if not all(episode.shots for episode in test.episodes):
        raise InputError(f"{path} has episodes of 0 shots, which need their descriptions")
    undescribed = [
        replace(e, corpus=Corpus.of_classes(e.corpus.classes, {}), definition=None)
        for e in test.episodes
    ]
    return replace(test, episodes=undescribed)


def _basis(run: RunFolder, request: Request, test: EpisodeTest | RowTest) -> Basis:
    facts: dict[str, Any] = {
        "descriptions": request.descriptions,
        "last_weights": run.passes_over_best(),
    }
    if isinstance(test, RowTest):
        episodes = test.test.undescribed().fingerprint()
    else:
        episodes = test.fingerprint()
        facts["ways"] = max(episode.ways for episode in test.episodes)
        facts["shots"] = sorted({episode.shots for episode in test.episodes})
        facts["none_rate"] = test.none_rate
    if request.episodes_from:
        data, name = episodes, request.episodes_from.name
    elif request.corpus is not None:
        data, name = request.corpus.fingerprint(), "other data"
    else:
        data, name = run.fingerprints()["test"], run.config.data.test_name
    return Basis(conditions=Conditions(**facts), data=data, data_name=name, episodes=episodes)


def _is_described(test: EpisodeTest) -> bool:
    return any(any(episode.descriptions) for episode in test.episodes)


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
    large = [c for c, size in zip(corpus.classes, corpus.sizes, strict=True) if size > shots]
    if not 0 < len(large) < len(corpus.classes):
        return corpus
    warn(f"left out {len(corpus.classes) - len(large)} class(es) of {shots} rows or fewer")
    return corpus.only(large)
