"""What the headers, the length limit and the class split are worth to PN on 20 Newsgroups."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from benchmarks.common import score_once
from metacl.data import Corpus, load_benchmark, load_vectors
from metacl.data.datasets.newsgroups import load_newsgroups
from metacl.encoders import GloveCNN
from metacl.episodes import Curriculum, EpisodeSampler, Stage
from metacl.learners import Prototypical
from metacl.rates import FixedRates
from metacl.training.loop import Trainer
from metacl.training.scoring import EpisodeTest

STEPS, SEEDS = 2000, range(3)
TESTS = [(3, 1), (3, 5), (6, 1), (6, 5)]
# One group from each of the six subjects into which the data's home page sorts them.
UNRELATED = [
    *("comp.graphics", "rec.sport.hockey", "sci.med"),
    *("misc.forsale", "talk.politics.mideast", "soc.religion.christian"),
]
vectors = cache(load_vectors)


@dataclass(frozen=True)
class Setup:
    headers: str = "none"
    tokens: int = 40
    split: str = "ours"


SETUPS = {
    "ours: no headers, 40 tokens, our split": Setup(),
    "with From, Subject, quotes and signatures": Setup(headers="subject"),
    "200 tokens": Setup(tokens=200),
    "a random split for each seed": Setup(split="random"),
    "test groups of six different subjects": Setup(split="unrelated"),
    "From and Subject, 200 tokens, six subjects": Setup("subject", 200, "unrelated"),
    "a leak: the test groups are trained on": Setup(headers="subject", split="leaking"),
    "a leak: the Newsgroups header is kept": Setup(headers="newsgroups"),
}


@cache
def posts(headers: str) -> Corpus:
    corpus = load_newsgroups(cleaned=headers == "none")
    if headers != "newsgroups":
        return corpus
    # The original edition has this header. Ours lacks it, so it is put back from the label.
    return Corpus([f"Newsgroups: {group} {text}" for text, group in corpus], corpus.labels)


@cache
def our_test_groups() -> list[str]:
    return list(load_benchmark("20news").test.classes)


def train_and_test(setup: Setup, seed: int) -> tuple[Corpus, Corpus]:
    corpus, groups = posts(setup.headers), our_test_groups()
    if setup.split == "leaking":
        held_out, train = corpus.draw(200, seed)
        return train, held_out.only(groups)
    if setup.split == "random":
        groups = np.random.default_rng(seed).choice(corpus.classes, 6, replace=False).tolist()
    elif setup.split == "unrelated":
        groups = UNRELATED
    return corpus.only({*corpus.classes} - {*groups}), corpus.only(groups)


def accuracies(setup: Setup, seed: int) -> list[float]:
    """Plain PN at the paper's settings, in each of the `TESTS`."""
    train, test = train_and_test(setup, seed)
    torch.manual_seed(seed)
    learner = Prototypical(GloveCNN(vectors(), max_length=setup.tokens, dropout=0.2), scale=0.1)
    sampler, stages = EpisodeSampler(train, 5, 5, seed=seed), Curriculum([Stage(3)], STEPS)
    Trainer(learner, sampler, stages, FixedRates(learner), seed=seed).run()
    return [round(EpisodeTest.draw(test, *size, 2000).score(learner).accuracy, 4) for size in TESTS]


def over_seeds(setup: Setup) -> dict[str, Any]:
    return {"accuracies": [accuracies(setup, seed) for seed in SEEDS]}


if __name__ == "__main__":
    for name, setup in SETUPS.items():
        score_once("newsgroups", name, over_seeds, setup)
