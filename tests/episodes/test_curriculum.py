from collections import Counter

import pytest

from metacl.episodes import Curriculum, Stage, make_stages, schedule_temperatures
from metacl.training.builders.sampling import build_stages
from metacl.training.config.loading import load_config


def walk(stages, steps):
    curriculum, seen = Curriculum(stages, steps), []
    for step in range(1, steps + 1):
        seen.append(curriculum.stage)
        curriculum.reach(step)
    return seen


@pytest.mark.parametrize(
    ("steps", "ways"), [(6, [10, 10, 15, 15, 20, 20]), (3, [10, 15, 20]), (1, [15])]
)
def test_the_stages_scale_with_the_steps(steps, ways):
    assert [stage.ways for stage in walk(make_stages([10, 15, 20]), steps)] == ways


def test_a_plateau_ends_a_stage_and_the_next_starts_afresh():
    curriculum, indexes = Curriculum(make_stages([2, 3, 4]), 100, patience=2), []
    for loss in [3, 2, 2.5, 1, 1, 1.1, 9, 8, 8, 8, 5, 5, 5, 5]:
        curriculum.observe(loss)
        indexes.append(curriculum.index)
    assert indexes == [0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2]


def test_the_schedules_are_the_papers():
    gradual = [0, 0.1, 0.2, 0.3, 0.4, 0.5]
    expected = {"none": [0], "standard": [0.5], "two-stage": [0, 0.5], "gradual": gradual}
    for name, temperatures in (expected | {"anti": gradual[::-1]}).items():
        assert schedule_temperatures(name, 0.5) == temperatures
    control = schedule_temperatures("random", 0.5, steps=5000)
    assert (len(control), set(control)) == (100, set(gradual))
    assert control != sorted(control)


def test_a_stage_raises_the_classes_and_the_temperature_together():
    stages = make_stages([5, 9], [0, 0.1, 0.2, 0.3], [3, 1])
    assert stages == [Stage(5, 0, 3), Stage(5, 0.1), Stage(9, 0.2), Stage(9, 0.3)]


@pytest.mark.parametrize(
    ("name", "updates"),
    [
        ("covid-gradual", [6000] + [4000] * 5),
        ("amzn-gradual", [10000] + [8000] * 5),
        ("huff-two-stage", [4000, 11000]),
        ("fewrel-two-stage", [6000, 9000]),
        ("amzn-standard", [25000]),
    ],
)
def test_the_triplet_configs_have_the_papers_step_counts(name, updates):
    config = load_config(f"triplet/{name}")
    assert list(Counter(walk(build_stages(config), config.steps)).values()) == updates
