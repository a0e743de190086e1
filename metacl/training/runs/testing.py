"""Choosing a run's test, and refusing an impossible one before any work."""

from dataclasses import dataclass
from pathlib import Path

from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import Labelled, TaskCollection
from metacl.errors import InputError, warn
from metacl.learners.base import check_shots
from metacl.text import spans_of
from metacl.training.builders.sampling import build_episode_test
from metacl.training.runs.none_threshold import none_rate_of, threshold_episodes
from metacl.training.runs.run_folder import RunFolder
from metacl.training.scoring import EpisodeTest, RowTest, Score


@dataclass(frozen=True)
class RunTest:
    """A test of a run.

    Attributes:
        for_threshold: with "none" queries, the episodes that the threshold is chosen on.
        lacks_descriptions: whether descriptions were asked for, and the data has none.
    """

    scored: EpisodeTest | RowTest
    for_threshold: EpisodeTest | None = None
    lacks_descriptions: bool = False

    def check(self, learner: nn.Module) -> None:
        """Refuse a learner that cannot take these episodes."""
        if isinstance(self.scored, EpisodeTest):
            for shots in {episode.shots for episode in self.scored.episodes}:
                check_shots(learner, shots)

    def score(self, learner: nn.Module) -> Score:
        self.check(learner)
        if self.lacks_descriptions and getattr(learner, "uses_descriptions", False):
            warn("this learner uses class descriptions, and this data has none")
        if self.for_threshold and isinstance(self.scored, EpisodeTest):
            return self.scored.score(learner, self.for_threshold.best_threshold(learner))
        return self.scored.score(learner)


def plan_test(
    run: RunFolder,
    corpus: Labelled | None = None,
    ways: int | None = None,
    shots: int | None = None,
    episodes: int | None = None,
    descriptions: bool = True,
    none_rate: float | None = None,
    data_dir: Path | None = None,
) -> RunTest:
    """The arguments are those of `Run.test`."""
    config, corpus = run.config, _test_data(run, corpus)
    if not descriptions:
        corpus = corpus.undescribed()
    size, none_rate = config.test_size(ways, shots), none_rate_of(run, none_rate)
    if size is None:
        if shots is not None or episodes or none_rate or isinstance(corpus, TaskCollection):
            raise InputError("this run is tested row by row; pass --ways to test on episodes")
        return RunTest(_row_test(run, corpus, descriptions))

    warn_of_missing_spans(run, corpus.texts)
    if not config.data.by_rows:
        run.warn_of_seen_classes(corpus)
    elif isinstance(corpus, Corpus):
        corpus = _without_small_classes(corpus, size[1])
    count = episodes or config.test.episodes
    test = build_episode_test(config, corpus, size[0], shots, count, none_rate)
    is_described, for_threshold = bool(corpus.descriptions), None
    if none_rate:
        for_threshold = threshold_episodes(run, *size, none_rate, is_described, data_dir)
    return RunTest(test, for_threshold, descriptions and not is_described)


def warn_of_missing_spans(run: RunFolder, texts: list[str]) -> None:
    if run.manifest["relations"] and texts and not any(map(spans_of, texts)):
        warn("this run was trained on marked entities, and these texts have none")


def _test_data(run: RunFolder, given: Labelled | None) -> Labelled:
    corpus = run.corpus("test") if given is None else given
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
    assert isinstance(train, Corpus)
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
