"""From a config to the parts of a run. No part knows the config; only this module does."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from metacl.augment import Augmenter
from metacl.data import Corpus, Splits, load_benchmark, read_corpus
from metacl.data.corpus import draw_classes
from metacl.data.datasets.triplet import load_triplet_set
from metacl.data.files import read_descriptions
from metacl.data.task_folder import find_task_folder, list_tasks
from metacl.data.tasks import Task, TaskCollection, TaskSplits, described_by_names
from metacl.encoders import FrozenEncoder, TransformerEncoder
from metacl.encoders.devices import pick_device
from metacl.encoders.joined import JoinedEncoder
from metacl.episodes import (
    Batch,
    BatchSampler,
    CollectionSampler,
    Curriculum,
    Episode,
    EpisodeSampler,
    Sampler,
    Stage,
    TextPool,
    TripletEpisode,
    TripletSampler,
    make_stages,
    schedule_temperatures,
)
from metacl.episodes.collection import usable_tasks
from metacl.errors import InputError, warn
from metacl.learners import Learner
from metacl.learners.base import check_shots
from metacl.rates import FixedRates, LearnedRates, TaskDifficulty, WindowedOptimizer
from metacl.training.config.components import BUILT_IN, check_call, construct, find, resolve
from metacl.training.config.schema import Config, Data
from metacl.training.devices import Processes
from metacl.training.given_data import GivenData
from metacl.training.loop import Trainer, check_stages
from metacl.training.runs.testing import TEST_SEED, Score, score_episodes, score_rows
from metacl.training.task_scores import score_tasks
from metacl.training.task_splits import split_tasks

_VALIDATION_ROWS_PER_CLASS = 10
_VALIDATION_EPISODES_PER_STEP = 5  # so that a trial of a few steps stays short
_TASKS = {"classes": Episode, "triplets": TripletEpisode, "batch": Batch}

AnySplits = Splits | TaskSplits
Labelled = Corpus | TaskCollection


def resolve_config(config: Config) -> Config:
    """With the components' arguments checked, and their defaults written out."""
    config.data.check()
    sections = {role: resolve(role, getattr(config, role)) for role in BUILT_IN}
    return config.model_copy(update=sections)


def training_device(config: Config) -> torch.device:
    """The config's device, or the CPU if an Apple GPU would need second derivatives.

    Apple GPUs have none for max-pooling or for an LSTM.
    """
    device, learner = pick_device(config.device), config.learner.model_dump()
    adapts = learner["kind"] in ("maml", "l2l") and not learner.get("head_only")
    exact_rates = config.rates.kind == "metaclslr" and config.rates.gradient == "exact"
    if device.type == "mps" and (exact_rates or (adapts and not learner.get("first_order"))):
        warn("this run takes second derivatives, which an Apple GPU cannot; it trains on the CPU")
        return torch.device("cpu")
    return device


def build_splits(
    data: Data, seed: int, data_dir: Path | None = None, given: GivenData | None = None
) -> AnySplits:
    data.check()
    if data.given and given is None:
        raise InputError("this config's data came from Python; pass it again, as data=...")
    if isinstance(given, list):
        return split_tasks(given, data)
    if given is None and data.tasks:
        folder = find_task_folder(data.tasks, data_dir)
        entries = list_tasks(folder, data.text_column, data.label_column, data.encoding)
        return split_tasks(entries, data)

    def read(path: str | None) -> Corpus | None:
        return (
            read_corpus(path, data.text_column, data.label_column, data.encoding) if path else None
        )

    validation = test = None
    if given is not None:
        train = given
    elif own := read(data.path):
        train = own
    elif name := data.triplet_set:
        train, test = (load_triplet_set(name, part, data_dir) for part in ("train", "test"))
    else:
        known = load_benchmark(str(data.name), data_dir)
        train, validation, test = known.train, known.validation, known.test
    validation, test = read(data.validation_path) or validation, read(data.test_path) or test

    if words := read_descriptions(data.descriptions_path, data.encoding):
        train = train.described(words)
        validation, test = (part and part.described(words) for part in (validation, test))

    if data.class_names:
        train = described_by_names(train)
        validation, test = (part and described_by_names(part) for part in (validation, test))

    if data.validation_classes or data.test_classes:
        if data.by_rows or (data.validation_classes and validation) or (data.test_classes and test):
            raise InputError(
                "data.validation_classes and data.test_classes are for data that is split by "
                "classes and has no such part yet"
            )
        held = draw_classes(train, data.validation_classes, data.test_classes)
        train, validation, test = held.train, validation or held.validation, test or held.test
    if data.rows_per_class:
        train, spare = train.draw(data.rows_per_class, seed)
        validation = validation or spare.draw(_VALIDATION_ROWS_PER_CLASS, seed)[0] or None
    return Splits(train, validation, test, data.by_rows)


def build_encoder(config: Config, relations: bool, data_dir: Path | None = None) -> nn.Module:
    encoder = construct(
        "encoder", config.encoder, relations=lambda: relations, data_dir=lambda: data_dir
    )
    if not config.encoder.frozen:
        return encoder
    if not isinstance(encoder, TransformerEncoder | JoinedEncoder):
        raise InputError("encoder.frozen is for transformers; glove-cnn has encoder.train_words")
    return FrozenEncoder(encoder)


def build_learner(
    config: Config, encoder: Callable[[], nn.Module], classes: list[Any]
) -> nn.Module:
    learner = construct(
        "learner",
        config.learner,
        encoder=encoder,
        shots=lambda: config.episodes.shots,
        classes=lambda: classes,
    )
    if not isinstance(learner, nn.Module):
        raise InputError(f"the learner {config.learner.kind} is not a torch.nn.Module")
    return learner


def build_stages(config: Config) -> list[Stage]:
    plan = config.curriculum
    usual_ways = config.test.ways if config.episodes.kind == "classes" else None
    if not plan.enabled:
        return [Stage(usual_ways)]
    temperatures = plan.temperatures or schedule_temperatures(
        plan.schedule, plan.temperature, config.steps, config.seed
    )
    return make_stages(plan.ways or [usual_ways], temperatures, plan.lengths)


def build_augmenter(config: Config, corpus: Labelled) -> Augmenter:
    named = find("augment", config.augment.kind)
    if not inspect.isclass(named):
        arguments = config.augment.model_extra or {}
        check_call("augment", named, "text", 0.5, 0, **arguments)
        return partial(named, **arguments)
    return construct(
        "augment",
        config.augment,
        vocabulary=lambda: sorted({word for text in corpus.texts for word in text.split()}),
    )


def build_sampler(config: Config, corpus: Labelled, stages: list[Stage]) -> Sampler:
    is_noisy = any(stage.temperature for stage in stages)
    augmenter = build_augmenter(config, corpus) if is_noisy else None
    make_pool = partial(
        TextPool, augmenter=augmenter, variants=config.augment.variants, seed=config.seed
    )
    plan = config.episodes
    is_varied = plan.shot_choices or plan.max_texts
    if plan.kind != "classes" and (is_varied or plan.none_rate or config.data.is_collection):
        raise InputError(
            "data.tasks and episodes.shot_choices, max_texts and none_rate need "
            "episodes.kind=classes"
        )
    if is_varied or isinstance(corpus, TaskCollection):
        return CollectionSampler(
            corpus.tasks if isinstance(corpus, TaskCollection) else [Task("data", corpus, "data")],
            config.train_shot_choices,
            plan.queries,
            plan.max_queries,
            plan.max_texts,
            config.data.source_balance,
            config.seed,
            make_pool,
            plan.none_rate,
            plan.fill,
        )
    if plan.kind == "classes":
        sizes = plan.shots, plan.queries, plan.max_queries
        return EpisodeSampler(corpus, *sizes, config.seed, make_pool(corpus), plan.none_rate)
    kind = TripletSampler if plan.kind == "triplets" else BatchSampler
    return kind(corpus, plan.size, config.seed, make_pool(corpus))


def build_rates(config: Config, learner: nn.Module) -> WindowedOptimizer:
    rates = config.rates
    if rates.kind != "metaclslr":
        return FixedRates(learner, rates.kind, rates.initial, rates.window)
    if not rates.layers:
        return FixedRates(learner, rates.update, rates.initial, rates.window)
    warmup = rates.warmup
    if warmup is None:
        warmup = 0.5 if rates.mode == "restart" and not config.init else 0.0
    # With rates.decay the trainer lowers the rates, and they must not be lowered twice.
    decays = rates.policy == "bounded" and not rates.decay and config.steps > 0
    return LearnedRates(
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


def episode_test(
    config: Config,
    corpus: Labelled,
    name: str,
    ways: int,
    shots: int | None,
    episodes: int,
    none_rate: float = 0.0,
) -> Callable[..., Score]:
    """Return a function that tests on episodes. Raises now if they cannot be drawn.

    `shots` defaults to the config's.
    """
    sizes: dict[str, Any] = {"ways": ways, "episodes": episodes}
    if isinstance(corpus, TaskCollection):
        if none_rate:
            raise InputError('a level for "none" holds for one data set, not for many tasks')
        choices = config.test_shot_choices if shots is None else [shots]
        tasks = usable_tasks(corpus.tasks, choices)
        return partial(
            score_tasks, tasks=tasks, shots=choices, queries=config.test.queries, **sizes
        )
    shots = config.test_shots if shots is None else shots
    queries = max(1, min(config.test.queries, int(corpus.sizes.min()) - shots))
    EpisodeSampler(corpus, shots, queries, none_rate=none_rate).check(Stage(ways), name)
    sizes["none_rate"] = none_rate
    return partial(score_episodes, corpus=corpus, shots=shots, queries=queries, **sizes)


def build_validation(config: Config, splits: AnySplits) -> Callable[[nn.Module], Score] | None:
    if not (splits.validation and config.validation.every):
        return None
    if isinstance(splits, Splits) and splits.by_rows:
        return partial(score_rows, train=splits.train, test=splits.validation)
    none_rate = config.test_none_rate
    ways = max(2, min(config.test.ways, len(splits.validation.classes) - bool(none_rate)))
    episodes = min(config.validation.episodes, _VALIDATION_EPISODES_PER_STEP * config.steps)
    return episode_test(
        config, splits.validation, "a validation episode", ways, None, episodes, none_rate
    )


def build_watch(config: Config, splits: AnySplits) -> Callable[[nn.Module], Score] | None:
    if not config.test.watch_rows:
        return None
    if not (isinstance(splits, Splits) and splits.by_rows and splits.test):
        raise InputError("test.watch_rows needs data that is split by rows, with a test part")
    rows = np.random.default_rng(TEST_SEED).permutation(len(splits.test))[: config.test.watch_rows]
    return partial(score_rows, train=splits.train, test=splits.test.take(rows))


def plan_training(config: Config, splits: AnySplits) -> Callable[[nn.Module, Processes], Trainer]:
    """Build the parts that need no learner, and return a function that builds the trainer."""
    stages = build_stages(config)
    sampler = build_sampler(config, splits.train, stages)
    validate = build_validation(config, splits)
    if splits.test and not splits.by_rows:
        episode_test(
            config, splits.test, "a test episode", config.test.ways, None, 1, config.test_none_rate
        )
    on_plateau = config.curriculum.enabled and config.curriculum.advance == "plateau"
    curriculum = Curriculum(
        stages, config.steps, config.curriculum.patience if on_plateau else None
    )
    difficulty = None
    if config.rates.kind == "metaclslr" and config.rates.task:
        is_meta = config.episodes.kind == "classes" and not splits.by_rows
        test_ways = config.test.ways if is_meta else None
        if isinstance(sampler, CollectionSampler):
            test_ways = 2  # any of its episodes may be that small, and must still have a difficulty
        difficulty = TaskDifficulty(test_ways, config.rates.gamma, config.rates.beta)

    check_stages(curriculum, sampler, difficulty, can_validate=validate is not None)
    learns_rates = config.rates.kind == "metaclslr" and config.rates.layers
    if learns_rates and validate and config.validation.every == 1:
        raise InputError("validation.every=1 leaves windows of one step, too short to learn rates")
    if config.learner.kind == "cross-entropy" and not splits.by_rows:
        raise InputError("the cross-entropy learner has fixed classes: set data.rows_per_class")

    def trainer(learner: nn.Module, processes: Processes) -> Trainer:
        if isinstance(learner, Learner) and _TASKS[config.episodes.kind] not in learner.tasks:
            kinds = config.learner.kind, config.episodes.kind
            raise InputError("the {} learner cannot train on episodes.kind={}".format(*kinds))
        for shots in _shots_used(config, splits):
            check_shots(learner, shots)
        if getattr(learner, "uses_descriptions", False) and not splits.train.descriptions:
            warn(
                "this learner uses class descriptions, and has none; see data.descriptions_path "
                "and data.class_names"
            )
        return Trainer(
            learner,
            sampler,
            curriculum,
            build_rates(config, learner),
            difficulty,
            validate,
            config.validation.every or config.steps or 1,
            config.rates.decay,
            config.seed,
            config.episodes.per_step,
            processes,
        )

    return trainer


def _shots_used(config: Config, splits: AnySplits) -> set[int]:
    """Every number of examples a class that the learner will meet, in training or in a test."""
    if isinstance(splits, TaskSplits):
        tested = config.test_shot_choices
    else:
        tested = splits.train.sizes.tolist() if splits.by_rows else [config.test_shots]
    return {*tested, *(config.episodes.shot_choices or [])}
