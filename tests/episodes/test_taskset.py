"""learn2learn's Tasksets as a source of episodes, and the example loops."""

import random
import runpy
from pathlib import Path

import pytest
import torch

from metacl.episodes import Curriculum, Stage, TasksetSampler
from metacl.errors import InputError
from metacl.learners import Prototypical
from metacl.rates import FixedRates
from metacl.training.loop import Trainer
from tests import toys

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def taskset(l2l):
    dataset, steps = l2l.data.MetaDataset(toys.corpus()), l2l.data.transforms
    return l2l.data.Taskset(
        dataset, [steps.FusedNWaysKShots(dataset, 3, 4), steps.LoadData(dataset)]
    )


def test_the_curriculum_drives_a_tasksets_ways_or_refuses(taskset):
    sampler = TasksetSampler(taskset, shots=1)
    episodes = [sampler.draw(stage, 1)[0] for stage in Curriculum([Stage(2), Stage(3)], 4)]
    assert [(e.ways, len(e.queries)) for e in episodes] == [(2, 6), (2, 6), (3, 9), (3, 9)]
    for episode in episodes:
        labels = [episode.classes[label] for label in episode.labels]
        assert set(zip(episode.texts, labels, strict=True)) <= set(toys.corpus())
    learner = Prototypical(toys.glove())
    with pytest.raises(InputError, match=r"stage 2 .* needs 10 classes, .* tasks have 3"):
        Trainer(learner, sampler, Curriculum([Stage(3), Stage(10)], 4), FixedRates(learner))


def test_a_tasksets_episodes_follow_the_seed_and_leave_pythons_random_state_alone(taskset):
    before = random.getstate()
    episodes = list(TasksetSampler(taskset, 1, episodes=5))
    assert random.getstate() == before
    assert TasksetSampler(taskset, 1)[4] == episodes[4] != TasksetSampler(taskset, 1, seed=1)[4]
    assert not any(e.targets.equal(e.targets.sort().values) for e in episodes)


@pytest.mark.parametrize(("library", "least"), [("learn2learn", 0.7), ("higher", 0.42)])
def test_the_example_loops_learn_to_adapt(request, library, least):
    if library == "learn2learn":
        request.getfixturevalue("l2l")
    with torch.random.fork_rng(devices=[]):
        names = runpy.run_path(str(EXAMPLES / f"{library}_maml.py"))
    assert names["before"] + 0.1 < least < names["after"]
    assert names["inner_rates"].bias.abs().min() > 0
    assert names["difficulty"].tasks == names["STEPS"]
