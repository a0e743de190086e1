"""Choosing the logit under which a run answers "none". Test classes are never used."""

from metacl.data import Corpus
from metacl.errors import InputError, warn
from metacl.training.builders.splits import build_splits
from metacl.training.config.section import MOST_NONE
from metacl.training.runs.run_folder import RunFolder
from metacl.training.scoring import EpisodeTest

_MOST_EPISODES = 500


def none_rate_of(run: RunFolder, given: float | None) -> float:
    if given is not None and not 0 <= given <= MOST_NONE:
        raise InputError(f'the share of "none" queries must be 0 to {MOST_NONE}, not {given}')
    return run.config.test_none_rate if given is None else given


def threshold_episodes(
    run: RunFolder, ways: int, shots: int, rate: float, described: bool
) -> EpisodeTest:
    """Episodes to choose the threshold on: of the validation classes, or else the training ones.

    They have these shots and this share of "none", and these ways if there are enough classes.
    They are no more work than a validation, which matters to a learner that is slow to test.
    """
    if run.config.data.is_collection:
        raise InputError(
            'a threshold for "none" holds for one data set, and this run had many tasks'
        )
    part = "validation" if "validation" in run.manifest["data"] else "train"
    corpus = run.corpus(part) or _read_again(run, part)
    assert isinstance(corpus, Corpus)
    if part == "train":
        warn(
            'the run has no validation classes, so the threshold for "none" comes from training '
            "classes, and will be too high for new ones; train with data.validation_classes"
        )
    corpus = corpus.larger_than(shots)
    if len(corpus.classes) < 3:
        raise InputError(
            f'the threshold for "none" needs 3 {part} classes of over {shots} rows each'
        )
    ways = min(ways, len(corpus.classes) - 1)
    corpus = corpus if described else corpus.undescribed()
    count = min(_MOST_EPISODES, run.config.validation.episodes)
    return EpisodeTest.draw(corpus, ways, shots, count, run.config.test.queries, rate)


def _read_again(run: RunFolder, part: str) -> object:
    """Read a part of the data that the run's folder lacks again from the config's source."""
    if run.config.data.given:
        raise InputError('the threshold for "none" needs validation classes, and the run has none')
    corpus = build_splits(run.config.data, run.config.seed, run.data_dir).parts().get(part)
    if not corpus or corpus.fingerprint() != run.fingerprints()[part]:
        raise InputError(
            f'the threshold for "none" needs the run\'s {part} data, which has changed'
        )
    return corpus
