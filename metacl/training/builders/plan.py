"""Everything that a config's `Trainer` needs, put together and checked."""

import numpy as np
import torch
from torch import nn

from metacl.data import Splits
from metacl.encoders.devices import pick_device
from metacl.episodes import Batch, CollectionSampler, Curriculum, Episode, TripletEpisode
from metacl.errors import InputError, warn
from metacl.learners import Learner
from metacl.learners.learner import check_shots
from metacl.rates import FixedRates, LearnedRates, TaskDifficulty, WindowedOptimizer
from metacl.rates.policies.bounded import BoundedPolicy
from metacl.training.builders.sampling import build_episode_test, build_sampler, build_stages
from metacl.training.config.keys import Config
from metacl.training.loop import Trainer, check_stages
from metacl.training.processes import Processes
from metacl.training.scoring import TEST_SEED, EpisodeTest, RowTest

_VALIDATION_EPISODES_PER_STEP = 5  # so that a trial of a few steps stays short
_TASKS = {"classes": Episode, "triplets": TripletEpisode, "batch": Batch}


class TrainingPlan:
    """The parts that need no learner. They come first, since a learner can be slow to load."""

    def __init__(self, config: Config, splits: Splits) -> None:
        self.config, self.splits = config, splits
        stages, plan = build_stages(config), config.curriculum
        patience = plan.patience if plan.enabled and plan.advance == "plateau" else None
        self.curriculum = Curriculum(stages, config.steps, patience)
        self.sampler = build_sampler(config, splits.train, stages)
        self.validation, self.watched = _validation(config, splits), _watched_rows(config, splits)
        self.difficulty = self._difficulty()
        self._check()

    def trainer(self, learner: nn.Module, processes: Processes | None = None) -> Trainer:
        self._check_learner(learner)
        config = self.config
        return Trainer(
            learner,
            self.sampler,
            self.curriculum,
            build_rates(config, learner),
            self.difficulty,
            self.validation.score if self.validation else None,
            config.validation.every or config.steps or 1,
            config.rates.decay,
            config.seed,
            config.episodes.per_step,
            processes,
        )

    def _difficulty(self) -> TaskDifficulty | None:
        config = self.config
        if not (config.rates.kind == "metaclslr" and config.rates.task):
            return None
        is_meta = config.episodes.kind == "classes" and not self.splits.by_rows
        test_ways = config.test.ways if is_meta else None
        if isinstance(self.sampler, CollectionSampler):
            test_ways = 2  # any of its episodes may be that small, and must still have a difficulty
        return TaskDifficulty(test_ways, config.rates.gamma, config.rates.beta)

    def _check(self) -> None:
        config, splits, validates = self.config, self.splits, self.validation is not None
        if splits.test and not splits.by_rows:
            build_episode_test(
                config, splits.test, config.test.ways, None, 1, config.test_none_rate
            )
        check_stages(self.curriculum, self.sampler, self.difficulty, validates)
        if config.rates.are_learned and validates and config.validation.every == 1:
            raise InputError(
                "validation.every=1 leaves windows of one step, too short to learn rates"
            )
        if config.learner.kind == "cross-entropy" and not splits.by_rows:
            raise InputError("the cross-entropy learner has fixed classes: set data.rows_per_class")

    def _check_learner(self, learner: nn.Module) -> None:
        config, splits = self.config, self.splits
        if isinstance(learner, Learner) and _TASKS[config.episodes.kind] not in learner.tasks:
            kinds = config.learner.kind, config.episodes.kind
            raise InputError("the {} learner cannot train on episodes.kind={}".format(*kinds))
        if config.data.is_collection:
            tested = config.test_shot_choices
        else:
            tested = splits.train.sizes.tolist() if splits.by_rows else [config.test_shots]
        for shots in {*tested, *(config.episodes.shot_choices or [])}:
            check_shots(learner, shots)
        if getattr(learner, "uses_descriptions", False) and not splits.train.descriptions:
            warn(
                "this learner uses class descriptions, and has none; see data.descriptions_path "
                "and data.class_names"
            )


def training_device(config: Config) -> torch.device:
    """The config's device, or the CPU if an Apple GPU would need second derivatives.

    Apple GPUs have none for max-pooling or for an LSTM.
    """
    device = pick_device(config.device)
    if device.type == "mps" and _takes_second_derivatives(config):
        warn("this run takes second derivatives, which an Apple GPU cannot; it trains on the CPU")
        return torch.device("cpu")
    return device


def _takes_second_derivatives(config: Config) -> bool:
    if config.rates.are_learned and config.rates.gradient == "exact":
        return True
    keys = config.learner.model_dump()
    only_once = keys.get("first_order") or keys.get("head_only") or keys.get("wraps") == "bert"
    return keys["kind"] in ("maml", "proto-maml", "l2l") and not only_once


def build_rates(config: Config, learner: nn.Module) -> WindowedOptimizer:
    rates = config.rates
    if not rates.are_learned:
        return FixedRates(learner, rates.rule, rates.initial, rates.window)
    warmup = rates.warmup
    if warmup is None:
        warmup = 0.5 if rates.mode == "restart" and not config.init else 0.0
    # With rates.decay the trainer lowers the rates, and they must not be lowered twice.
    decays = rates.policy == "bounded" and not rates.decay and config.steps > 0
    optimizer = LearnedRates(
        learner,
        rates.update,
        rates.initial,
        rates.window,
        rates.mode,
        rates.gradient,
        round(warmup * config.steps),
        rates.hidden,
        rates.meta_rate,
        policy=rates.policy,
        total_steps=config.steps if decays else None,
    )
    if isinstance(optimizer.policy, BoundedPolicy):
        optimizer.policy.base.total_steps = config.steps  # whichever of the two does the decay
    return optimizer


def _validation(config: Config, splits: Splits) -> EpisodeTest | RowTest | None:
    if not (splits.validation and config.validation.every):
        return None
    if splits.by_rows:
        return RowTest(splits.train, splits.validation)
    none_rate = config.test_none_rate
    ways = max(2, min(config.test.ways, len(splits.validation.classes) - bool(none_rate)))
    count = min(config.validation.episodes, _VALIDATION_EPISODES_PER_STEP * config.steps or 1)
    return build_episode_test(
        config, splits.validation, ways, None, count, none_rate, name="a validation episode"
    )


def _watched_rows(config: Config, splits: Splits) -> RowTest | None:
    if not config.test.watch_rows:
        return None
    if not (splits.by_rows and splits.test):
        raise InputError("test.watch_rows needs data that is split by rows, with a test part")
    rows = np.random.default_rng(TEST_SEED).permutation(len(splits.test))[: config.test.watch_rows]
    return RowTest(splits.train, splits.test.take(rows))
