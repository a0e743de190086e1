"""The tasks that a config trains on and is tested on: its stages, its sampler and its tests."""

from functools import partial

from metacl.data.tasks import Labelled, Task, TaskCollection
from metacl.episodes import (
    BatchSampler,
    CollectionSampler,
    EpisodeSampler,
    Sampler,
    Stage,
    TextPool,
    TripletSampler,
    make_stages,
    schedule_temperatures,
)
from metacl.errors import InputError
from metacl.training.builders.instances import build_augmenter
from metacl.training.config.keys import Config
from metacl.training.scoring import TEST_SEED, EpisodeTest

MAX_TEST_EPISODES = 1_000_000  # a test holds all of its episodes in memory


def build_stages(config: Config) -> list[Stage]:
    plan = config.curriculum
    usual_ways = config.test.ways if config.episodes.kind == "classes" else None
    if not plan.enabled:
        return [Stage(usual_ways)]
    temperatures = plan.temperatures or schedule_temperatures(
        plan.schedule, plan.temperature, config.steps, config.seed
    )
    return make_stages(plan.ways or [usual_ways], temperatures, plan.lengths)


def build_sampler(config: Config, corpus: Labelled, stages: list[Stage]) -> Sampler:
    is_noisy = any(stage.temperature for stage in stages)
    augmenter = build_augmenter(config, corpus.texts) if is_noisy else None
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


def build_episode_test(
    config: Config,
    corpus: Labelled,
    ways: int,
    shots: int | None,
    count: int,
    none_rate: float = 0.0,
    seed: int = TEST_SEED,
    name: str = "a test episode",
) -> EpisodeTest:
    """`shots` defaults to the config's, and `name` is what an error calls an episode."""
    if count > MAX_TEST_EPISODES:
        raise InputError(f"{count:,} episodes are past a test's limit of {MAX_TEST_EPISODES:,}")
    queries = config.test.queries
    if isinstance(corpus, TaskCollection):
        if none_rate:
            raise InputError('a threshold for "none" holds for one data set, not for many tasks')
        choices = config.test_shot_choices if shots is None else [shots]
        return EpisodeTest.draw_from_tasks(corpus.tasks, ways, choices, count, queries, seed)
    shots = config.test_shots if shots is None else shots
    return EpisodeTest.draw(corpus, ways, shots, count, queries, none_rate, seed, name)
