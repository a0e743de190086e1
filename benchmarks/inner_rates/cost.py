"""What learned rates add to an inner step, in CPU time, with the two sides interleaved."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import torch

from metacl import load_config
from metacl.episodes import EpisodeSampler, Stage
from metacl.training.builders.instances import build_encoder, build_learner
from metacl.training.builders.splits import build_splits
from metacl.training.config.components import resolve_config

# A bundled config, changes to it, and how many episodes are timed.
COSTS: dict[str, tuple[str, dict[str, Any], int]] = {
    "MAML, FewRel": ("dbpedia/maml", {"data.name": "fewrel", "test.ways": 5}, 60),
    "MAML, 20 Newsgroups": ("20news/maml", {}, 60),
    "MAML, DBpedia": ("dbpedia/maml", {}, 60),
    "BERT, DBpedia": ("dbpedia/bert", {}, 6),
}


def step_cost(name: str) -> dict[str, Any]:
    """The median, over the episodes, of the learned rates' time over the fixed rate's.

    `testing` is the inner steps alone. `training` adds the queries and the outer gradient.
    """
    torch.set_num_threads(1)
    config_name, changes, count = COSTS[name]
    configs = [
        resolve_config(load_config(config_name, changes | {"learner.inner_rates": rates}))
        for rates in ("fixed", "learned")
    ]
    corpus = build_splits(configs[0].data, seed=0).train
    encoder = build_encoder(configs[0], relations=configs[0].data.name == "fewrel")
    learners: list[Any] = [build_learner(each, encoder, corpus.classes) for each in configs]
    episodes = EpisodeSampler(corpus, 5, 5).draw(Stage(configs[0].test.ways), count + 1)

    def ratio(work: Callable[[Any, Any], object]) -> float:
        ratios = []
        for number, episode in enumerate(episodes):
            with torch.no_grad():
                encoder(episode.texts)  # so that neither side pays for tokenising
            seconds = [0.0, 0.0]
            for side in (number % 2, 1 - number % 2):
                learners[side].zero_grad()
                start = time.process_time()
                work(learners[side], episode)
                seconds[side] = time.process_time() - start
            ratios.append(seconds[1] / seconds[0])
        return round(median(ratios[1:]), 3)

    training = ratio(lambda learner, episode: learner(episode).loss.backward())
    with torch.no_grad():
        testing = ratio(lambda learner, episode: learner.eval().adapt(episode))
    return {"training": training, "testing": testing}
