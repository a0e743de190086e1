"""One contender on one data set with one seed: train it, and score it on the frozen episodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from benchmarks.common import stored
from benchmarks.inner_rates.contenders import CONTENDERS
from benchmarks.inner_rates.problems import PROBLEMS, QUERIES
from metacl.encoders.base import evaluating
from metacl.episodes import Episode

STUDY = "inner-rates"
SEEDS = (1, 2, 3)
STEPS, TEST_EPISODES = 400, 250


def key_of(seed: int, problem: str, contender: str) -> str:
    return f"seed {seed} / {problem} / {contender}"


def train_and_test(seed: int, problem_name: str, name: str) -> dict[str, Any]:
    """`right` has one base-36 digit for each episode: how many of its queries were right."""
    problem, contender = PROBLEMS[problem_name], CONTENDERS[name]
    learner = contender.build(problem.encoder(seed), problem.ways)
    contender.train(learner, problem.training(STEPS, seed, validating=False))

    episodes = problem.test(TEST_EPISODES, validating=False)
    targets = np.stack([episode.targets for episode in episodes])
    with evaluating(learner):
        answers = _answers(lambda episode: learner(episode).logits, episodes)
        result: dict[str, Any] = {
            "accuracy": round(float((answers == targets).mean()), 4),
            "right": _digits((answers == targets).sum(1)),
        }
        if name == "learned from 0.1":
            before = _answers(learner.before_adaptation, episodes)  # type: ignore[arg-type]
            result["right before"] = _digits((before == targets).sum(1))
    if name == "PN":
        result["answers"] = _digits(answers.ravel())
    else:
        of_pn = _numbers(stored(STUDY)[key_of(seed, problem_name, "PN")]["answers"])
        result["unlike PN"] = round(float((answers.ravel() != of_pn).mean()), 4)
    return result


def accuracies(digits: str, problem: str) -> np.ndarray:
    """[episodes] from a result's `right`."""
    return _numbers(digits) / (PROBLEMS[problem].ways * QUERIES)


def _answers(logits: Callable[[Episode], Tensor], episodes: Sequence[Episode]) -> np.ndarray:
    return np.stack([logits(episode).argmax(1) for episode in episodes])


def _digits(numbers: np.ndarray) -> str:
    return "".join(np.base_repr(number, 36) for number in numbers)


def _numbers(digits: str) -> np.ndarray:
    return np.array([int(digit, 36) for digit in digits])
