"""Choosing the logit threshold ("level") for answering "none". Test classes are never used."""

from typing import TYPE_CHECKING

from torch import nn

from metacl.data import Corpus
from metacl.errors import InputError, warn
from metacl.training.build import build_splits
from metacl.training.runs.testing import choose_none_level

if TYPE_CHECKING:
    from metacl.training.runs.run import Run

_EPISODES = 500


def level_corpus(run: "Run", shots: int, descriptions: bool) -> Corpus:
    """The data to choose the level on: validation classes, or else training classes.

    Classes with no more than `shots` rows are left out.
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
    corpus = corpus.only(c for c, n in zip(corpus.classes, corpus.sizes, strict=True) if n > shots)
    if len(corpus.classes) < 3:
        raise InputError(
            f'the threshold for "none" needs 3 {part} classes of over {shots} rows each'
        )
    return corpus if descriptions else corpus.undescribed()


def choose_level(learner: nn.Module, corpus: Corpus, ways: int, shots: int, rate: float) -> float:
    """Choose the level at the test's shots and "none" rate, and its ways if the corpus allows."""
    ways, queries = min(ways, len(corpus.classes) - 1), min(5, int(corpus.sizes.min()) - shots)
    return choose_none_level(learner, corpus, ways, shots, _EPISODES, queries, rate)


def _read_again(run: "Run", part: str) -> object:
    """Read a part of the data that the run's folder lacks again from the config's source."""
    if run.config.data.given:
        raise InputError('the threshold for "none" needs validation classes, and the run has none')
    corpus = build_splits(run.config.data, run.config.seed, run.data_dir).parts().get(part)
    if not corpus or corpus.fingerprint() != run.manifest["data"][part]["sha256"]:
        raise InputError(
            f'the threshold for "none" needs the run\'s {part} data, which has changed'
        )
    return corpus
