"""The three data sets, each as training episodes and a frozen test."""

from dataclasses import dataclass
from functools import cache

import torch

from metacl.data import Corpus, load_benchmark
from metacl.data.corpus import draw_classes
from metacl.data.vectors import GLOVE, WordVectors, load_vectors
from metacl.encoders import GloveCNN
from metacl.episodes import Episode, EpisodeSampler, Stage

SHOTS = QUERIES = 5
_TEST_SEED = 2021


@dataclass(frozen=True)
class Problem:
    """A data set, the ways of its episodes, and the most tokens kept of a text."""

    data: str
    ways: int
    max_length: int

    def encoder(self, seed: int = 0) -> GloveCNN:
        """The encoder, with new weights. It is one object, so each text is tokenised only once."""
        encoder = _encoder(self)
        torch.manual_seed(seed)
        for layer in (encoder.positions, encoder.convolution):
            if layer is not None:
                layer.reset_parameters()
        return encoder

    def training(self, steps: int, seed: int, validating: bool) -> list[Episode]:
        sampler = EpisodeSampler(self._parts(validating)[0], SHOTS, QUERIES, seed=seed)
        return sampler.draw(Stage(self.ways), steps)

    def test(self, count: int, validating: bool) -> list[Episode]:
        sampler = EpisodeSampler(self._parts(validating)[1], SHOTS, QUERIES, seed=_TEST_SEED)
        return sampler.draw(Stage(self.ways), count)

    def _parts(self, validating: bool) -> tuple[Corpus, Corpus]:
        """The classes to train on and to score on. Validation never reads a test class."""
        splits = _splits(self.data)
        if not validating:
            return splits.train, splits.test
        if not splits.validation:
            splits = draw_classes(splits.train, validation=4, test=0)
        return splits.train, splits.validation


PROBLEMS = {
    "FewRel": Problem("fewrel", 5, 40),
    "20 Newsgroups": Problem("20news", 3, 64),
    "DBpedia": Problem("dbpedia", 3, 40),
}

_splits = cache(load_benchmark)


@cache
def _vectors() -> WordVectors:
    return load_vectors(GLOVE, None)


@cache
def _encoder(problem: Problem) -> GloveCNN:
    # The word vectors are frozen, since MetaSGD would keep a rate for each of their entries.
    return GloveCNN(
        _vectors(),
        hidden=100,
        max_length=problem.max_length,
        train_words=False,
        precision="fp32",
        relations=problem.data == "fewrel",
    )
