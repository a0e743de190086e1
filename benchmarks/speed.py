"""metacl beside each real peer, in one process, on the same model, data and threads.

Contenders take turns, and each time is the median of its turns, in milliseconds. `metacl` is the
default path and, where that uses bf16, `fp32` is the same without. Our training steps go through
the real loop, so they include drawing the episodes and the records.
"""

import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from torch import nn

from benchmarks import peer_learners, peers
from benchmarks.common import measure, peak_gigabytes, race, timed
from metacl import LearnedRates, TaskDifficulty, load_config, meta_train
from metacl.data import load_benchmark, load_vectors
from metacl.encoders import GloveCNN
from metacl.encoders.precision import has_fast_bf16
from metacl.episodes import Curriculum, EpisodeSampler, Stage
from metacl.learners import MLMAN, HybridAttention, ProtoMAML, Prototypical
from metacl.rates import FixedRates
from metacl.training.builders.plan import TrainingPlan
from metacl.training.builders.splits import build_splits
from metacl.training.loop import Trainer
from metacl.training.scoring import EpisodeTest

Work = Callable[[], Any]
WINDOW = 10
PRECISIONS = {"metacl": "auto"} | ({"fp32": "fp32"} if has_fast_bf16("cpu") else {})
fewrel, vectors = cache(lambda: load_benchmark("fewrel")), cache(load_vectors)


def repeated(step: Work, times: int = WINDOW) -> Work:
    return lambda: [step() for _ in range(times)]


def encoder(precision: Any = "auto") -> GloveCNN:
    """With the corpus tokenised, as it is for the peers."""
    made = GloveCNN(vectors(), precision=precision, relations=True)
    made.tokenise(fewrel().train.texts + fewrel().test.texts)
    return made


def windows(
    learner: nn.Module, ways: int, learned: bool = False, window: int = WINDOW, queries: int = 5
) -> Work:
    optimizer = partial(LearnedRates, policy="paper") if learned else FixedRates
    rates = optimizer(learner, "sgd", 1e-4, window)
    sampler = EpisodeSampler(fewrel().train, 5, queries)
    curriculum = Curriculum([Stage(ways)], 10**9)
    trainer = Trainer(learner, sampler, curriculum, rates, TaskDifficulty(5) if learned else None)
    return trainer.windows().__next__


def plain(ways: int, queries: int = 5) -> tuple[peers.PlainCNN, Any]:
    ours, episodes = encoder(), EpisodeSampler(fewrel().train, 5, queries).draw(Stage(ways), 100)
    return peers.PlainCNN(ours), peers.as_tensors(ours, episodes)


def drawing() -> dict[str, Any]:
    import learn2learn

    dataset, steps = learn2learn.data.MetaDataset(fewrel().train), learn2learn.data.transforms
    transforms = [steps.FusedNWaysKShots(dataset, 20, 10), steps.LoadData(dataset)]
    transforms += [steps.RemapLabels(dataset), steps.ConsecutiveLabels(dataset)]
    sampler = EpisodeSampler(fewrel().train, 5, 5)
    contenders = {
        "metacl": lambda: sampler.draw(Stage(20), 200),
        "metacl, a window at a time": repeated(lambda: sampler.draw(Stage(20), WINDOW), 20),
        "learn2learn": repeated(learn2learn.data.Taskset(dataset, transforms).sample, 200),
    }
    return race(contenders, units=200)


def prototypical() -> dict[str, Any]:
    ours = {name: windows(Prototypical(encoder(p)), 15) for name, p in PRECISIONS.items()}
    return race(ours | {"plain": repeated(peers.training_step(*plain(15)))}, 15, WINDOW)


def hybrid_attention() -> dict[str, Any]:
    ours = {n: windows(HybridAttention(encoder(p), shots=5), 15) for n, p in PRECISIONS.items()}
    cnn, tasks = plain(15)
    step = peers.training_step(peer_learners.PlainHATT(cnn), tasks, nn.Module.__call__)
    return race(ours | {"plain": repeated(step)}, 7, WINDOW)


def mlman() -> dict[str, Any]:
    steps = 3
    ours = {n: windows(MLMAN(encoder(p)), 5, False, steps, 1) for n, p in PRECISIONS.items()}
    cnn, tasks = plain(5, 1)
    step = peers.training_step(peer_learners.PlainMLMAN(cnn), tasks, nn.Module.__call__)
    return race(ours | {"plain": repeated(step, steps)}, 7, steps)


def maml() -> dict[str, Any]:
    ours = {name: windows(ProtoMAML(encoder(p)), 5) for name, p in PRECISIONS.items()}
    theirs = {
        name: repeated(peers.maml_step(name, *plain(5))) for name in ("learn2learn", "higher")
    }
    return race(ours | theirs, 21, WINDOW)


def learned_rates() -> dict[str, Any]:
    contenders = {}
    for name, precision in PRECISIONS.items():
        contenders[name] = windows(Prototypical(encoder(precision)), 15, learned=True)
        contenders[f"{name} SGD"] = windows(Prototypical(encoder(precision)), 15)
    return race(contenders, 41, WINDOW)


def hypergradient() -> dict[str, Any]:
    ours = {name: windows(Prototypical(encoder(p)), 15, True) for name, p in PRECISIONS.items()}
    return race(ours | {"higher": peers.unrolled_window(*plain(15), WINDOW)}, 5)


def window_memory(contender: str, steps: int) -> dict[str, Any]:
    """The peak of a fresh process over 80 steps."""
    if contender == "higher":
        window = peers.unrolled_window(*plain(15), steps)
    else:
        window = windows(Prototypical(encoder()), 15, True, steps)
    repeated(window, 80 // steps if contender == "metacl" else 1)()
    return {"gigabytes": peak_gigabytes()}


class EachEpisodeAnew(nn.Module):
    """Hides from meta-testing that the learner can embed each text once."""

    def __init__(self, learner: nn.Module) -> None:
        super().__init__()
        self.learner = learner

    def forward(self, episode: Any) -> Any:
        return self.learner(episode)


def meta_testing() -> dict[str, Any]:
    times = {}
    for name, precision in PRECISIONS.items():
        learner = Prototypical(encoder(precision))

        def test(model: nn.Module = learner) -> None:
            EpisodeTest.draw(fewrel().test, ways=5, shots=5, count=10_000).score(model)

        times |= race({name: test}, 5)["ms"]
        times[f"{name} anew"] = round(1e3 * timed(lambda: test(EachEpisodeAnew(learner)))[1])  # noqa: B023
    return {"ms": times}


def triplet_update() -> dict[str, Any]:
    config = load_config("triplet/covid-none", {"steps": 10**9})
    with tempfile.TemporaryDirectory() as folder:
        untrained = load_config("triplet/covid-none", {"steps": 0})
        learner = meta_train(untrained, Path(folder)).learner
    splits = build_splits(config.data, 0)
    trainer = TrainingPlan(config, splits).trainer(learner)
    bare = peers.bare_triplet_update(learner.encoder(splits.train.texts))
    steps = config.rates.window
    return race({"metacl": trainer.windows().__next__, "bare": repeated(bare, steps)}, 21, steps)


if __name__ == "__main__":
    for study in (
        drawing,
        prototypical,
        hybrid_attention,
        mlman,
        maml,
        learned_rates,
        hypergradient,
        meta_testing,
        triplet_update,
    ):
        measure("speed", study.__name__, study)
    for contender in ("metacl", "higher"):
        for steps in (10, 40):
            measure("speed", f"memory {contender} {steps}", window_memory, contender, steps)
