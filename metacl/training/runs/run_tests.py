"""Choosing a run's test, and refusing an impossible one before any work."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import TaskCollection
from metacl.errors import InputError, warn
from metacl.learners.base import check_shots
from metacl.text import spans_of
from metacl.training.build import Labelled, episode_test
from metacl.training.config.schema import MOST_NONE
from metacl.training.runs.none_level import choose_level, level_corpus
from metacl.training.runs.testing import Score, score_rows

if TYPE_CHECKING:
    from metacl.training.runs.run import Run


def plan_test(
    run: "Run",
    learner: nn.Module,
    corpus: Labelled | None = None,
    ways: int | None = None,
    shots: int | None = None,
    episodes: int | None = None,
    descriptions: bool = True,
    none_rate: float | None = None,
) -> Callable[[], Score]:
    """Return a function that runs `Run.test` with this learner."""
    config, corpus = run.config, _test_data(run, corpus)
    if not descriptions:
        corpus = corpus.undescribed()
    size, none_rate = config.test_size(ways, shots), none_rate_of(run, none_rate)
    if size is None:
        if shots is not None or episodes or none_rate or isinstance(corpus, TaskCollection):
            raise InputError("this run is tested row by row; pass --ways to test on episodes")
        return _row_test(run, learner, corpus, descriptions)

    warn_of_missing_spans(run, corpus.texts)
    if not config.data.by_rows:
        warn_of_seen_classes(run, corpus)
    elif isinstance(corpus, Corpus):
        corpus = _without_small_classes(corpus, size[1])
    is_varied = isinstance(corpus, TaskCollection) and shots is None
    for count in config.test_shot_choices if is_varied else [size[1]]:
        check_shots(learner, count)
    sizes = size[0], shots, episodes or config.test.episodes
    test = episode_test(config, corpus, "a test episode", *sizes, none_rate)
    if descriptions and getattr(learner, "uses_descriptions", False) and not corpus.descriptions:
        warn("this learner uses class descriptions, and this data has none")
    if not none_rate:
        return partial(test, learner)
    held_out = level_corpus(run, size[1], bool(corpus.descriptions))
    return lambda: test(learner, none_level=choose_level(learner, held_out, *size, none_rate))


def none_rate_of(run: "Run", given: float | None) -> float:
    if given is not None and not 0 <= given <= MOST_NONE:
        raise InputError(f'the share of "none" queries must be 0 to {MOST_NONE}, not {given}')
    return run.config.test_none_rate if given is None else given


def warn_of_missing_spans(run: "Run", texts: list[str]) -> None:
    if run.manifest["relations"] and texts and not any(map(spans_of, texts)):
        warn("this run was trained on marked entities, and these texts have none")


def warn_of_seen_classes(run: "Run", test: Labelled) -> None:
    if isinstance(test, TaskCollection):
        trained_on = run.manifest["data"]["train"].get("tasks", {}).values()
        if seen := sorted(set(test.sources) & set(trained_on)):
            warn(f"{run.folder} trained on {len(seen)} test source(s), such as {seen[0]!r}")
    elif seen := sorted(set(test.classes) & set(run.manifest["classes"]), key=str):
        warn(f"{run.folder} trained on {len(seen)} of the test classes, such as {seen[0]!r}")


def _test_data(run: "Run", given: Labelled | None) -> Labelled:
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


def _row_test(
    run: "Run", learner: nn.Module, test: Corpus, descriptions: bool
) -> Callable[[], Score]:
    train = run.corpus("train")
    assert isinstance(train, Corpus)
    if unseen := set(test.classes) - set(train.classes):
        label = min(unseen, key=str)
        raise InputError(f"the run has no class {label!r}; pass --ways to test on episodes")
    return partial(score_rows, learner, train if descriptions else train.undescribed(), test)


def _without_small_classes(corpus: Corpus, shots: int) -> Corpus:
    """Drop classes with too few rows for an episode, which a file of test rows may have."""
    large = [c for c, size in zip(corpus.classes, corpus.sizes, strict=True) if size > shots]
    if not 0 < len(large) < len(corpus.classes):
        return corpus
    warn(f"left out {len(corpus.classes) - len(large)} class(es) of {shots} rows or fewer")
    return corpus.only(large)
