"""One contender on one problem. All share the trainer, the tasks and the starting weights."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from metacl import InputError
from metacl.data import Splits
from metacl.encoders.devices import own_random_state
from metacl.training.builders.instances import build_encoder, build_learner
from metacl.training.builders.plan import TrainingPlan
from metacl.training.builders.sampling import build_episode_test
from metacl.training.config.keys import Config

# Each is used at its own defaults, and with no schedule.
SELF_TUNING = {
    "Prodigy": ("prodigyopt", "Prodigy"),
    "L-DoG": ("dog", "LDoG"),
    "Schedule-Free": ("schedulefree", "AdamWScheduleFree"),
}


class Rival:
    """Puts another library's optimiser in the place of the update rule inside `FixedRates`."""

    def __init__(self, name: str, weights: list[Tensor]) -> None:
        module, kind = SELF_TUNING[name]
        self.weights, self.optimizer = weights, getattr(import_module(module), kind)(weights)

    def step(self, *_: Any) -> dict[Tensor, Tensor]:
        # These optimisers need a dense gradient for every weight.
        for weight in self.weights:
            weight.grad = (
                torch.zeros_like(weight) if weight.grad is None else weight.grad.to_dense()
            )
        self.optimizer.step()
        return {}

    @contextmanager
    def training(self) -> Iterator[None]:
        """Schedule-Free trains at one point, and is scored at the average that it keeps."""
        has_modes = hasattr(self.optimizer, "train")
        if has_modes:
            self.optimizer.train()
        yield
        if has_modes:
            self.optimizer.eval()


def train_and_score(
    config: Config, splits: Splits, parts: list[str], rival: str | None = None
) -> dict[str, Any]:
    """The accuracy and its 95% interval on each of the `parts` of the data, and the cost."""
    with own_random_state(config.seed, torch.device("cpu")):
        encoder = build_encoder(config, splits.train.has_spans)
        learner = build_learner(config, encoder, splits.train.classes)
    trainer = TrainingPlan(config, splits).trainer(learner)

    def train() -> None:
        try:
            trainer.run()
        except InputError as error:
            # A rate that is far too high is a result too: the guard has left finite weights.
            if "diverged" not in str(error):
                raise

    started = time.process_time()
    if rival:
        trainer.rates.optimizer = Rival(rival, trainer.rates.weights)
        with trainer.rates.optimizer.training():
            train()
    else:
        train()
    result = {
        "steps": trainer.step,
        "core_seconds": round(time.process_time() - started, 2),
        "undone": trainer.rates.undone,
    }
    for part in parts:
        sizes = config.test.ways, config.test_shots, config.test.episodes
        score = build_episode_test(config, getattr(splits, part), *sizes).score(learner)
        result[part] = [round(score.accuracy, 4), round(score.ci95, 4)]
    return result
