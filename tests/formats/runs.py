"""Checks on a stored run that do not depend on which episodes a seed gives."""

import math

import torch
import torch.nn.functional as F

from metacl import Run, load_config, meta_train
from metacl.encoders.base import evaluating
from metacl.episodes import load_episodes


def score_on(run, episodes_file):
    """The accuracy and the mean loss on the episodes with which the run was first tested."""
    episodes = load_episodes(episodes_file)
    with evaluating(run.learner):
        logits = torch.cat([run.learner(episode).logits for episode in episodes])
    targets = torch.cat([episode.targets for episode in episodes])
    accuracy = (logits.argmax(1) == targets).float().mean()
    return [accuracy.item(), F.cross_entropy(logits, targets).item()]


def assert_resumes(folder):
    """The run keeps its record so far, and trains on from there to its end."""
    stopped = Run(folder, which="last")
    before, weights = stopped.metrics(), stopped.weights()
    config = load_config(f"{folder}/config.json")
    windows = meta_train(config, folder, resume=True).metrics()
    assert windows[0] == before[0]
    assert [window["step"] for window in windows] == list(range(5, config.steps + 1, 5))
    assert all(math.isfinite(window["loss"]) for window in windows)
    trained = Run(folder, which="last").weights()
    assert any(not trained[name].equal(weights[name]) for name in weights)
