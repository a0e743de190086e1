"""The training loop, which serves meta-training, triplet runs and `fit` alike."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from metacl.encoders.devices import own_random_state, seed_torch
from metacl.encoders.frozen import embed_ahead
from metacl.episodes import Batch, Curriculum, Sampler
from metacl.errors import InputError
from metacl.learners import Outcome
from metacl.learners.contract import outcome_problem
from metacl.rates import TaskDifficulty, WindowedOptimizer
from metacl.training.health import HealthCheck
from metacl.training.processes import Processes
from metacl.training.scoring import Score

Observer = Callable[[dict[str, Any], "Trainer"], None]


def check_stages(
    curriculum: Curriculum, sampler: Sampler, difficulty: TaskDifficulty | None, can_validate: bool
) -> None:
    """Refuse a curriculum that could not be followed to its end."""
    if curriculum.patience and not can_validate:
        raise InputError("stages that end on a plateau need validation data, and there is none")
    for number, stage in enumerate(curriculum.stages, 1):
        name = f"stage {number} of the curriculum"
        sampler.check(stage, name)
        if difficulty and stage.ways:
            difficulty.class_factor(stage.ways, name)


class Trainer:
    """Draws tasks at the curriculum's stage and updates the learner on them, window by window.

    A window is a few updates, after which the rates learn and a record is made.

    Args:
        learner: a module from a task to an `Outcome`.
        sampler: draws the tasks.
        curriculum: the stages, and the number of updates.
        rates: a `LearnedRates` or a `FixedRates` on the learner.
        difficulty: scales each step's rates by its tasks' coefficient.
        validate: scores the learner, every `validate_every` steps and at the end.
        decay: warm the rates up over the first tenth of the steps, then decay them linearly to 0.
        seed: decides the dropout.
        tasks_per_step: the tasks whose mean loss makes one update; the processes share them.
    """

    def __init__(
        self,
        learner: nn.Module,
        sampler: Sampler,
        curriculum: Curriculum,
        rates: WindowedOptimizer,
        difficulty: TaskDifficulty | None = None,
        validate: Callable[[nn.Module], Score] | None = None,
        validate_every: int = 100,
        decay: bool = False,
        seed: int = 0,
        tasks_per_step: int | None = None,
        processes: Processes | None = None,
    ) -> None:
        self.learner, self.sampler, self.curriculum = learner, sampler, curriculum
        self.rates, self.difficulty, self.decay = rates, difficulty, decay
        self.validate, self.validate_every, self.seed = validate, validate_every, seed
        self.processes = processes or Processes()
        self.tasks_per_step = tasks_per_step or self.processes.count
        self.device = rates.weights[0].device
        self.step = 0
        rates.closes_own_windows = False  # validation sees the weights before a restart
        self._health = HealthCheck(learner, curriculum.steps)
        # As they were when the open window began.
        self._undone_before = 0
        self._range_before: dict[str, Any] = {}
        if self.tasks_per_step % self.processes.count:
            raise InputError(
                f"episodes.per_step is {tasks_per_step}, which {self.processes.count} processes "
                "cannot share evenly"
            )
        check_stages(curriculum, sampler, difficulty, can_validate=validate is not None)

    def run(self, observer: Observer | None = None) -> list[dict[str, Any]]:
        """Train to the end, and return each window's record."""
        records = []
        for record in self.windows():
            records.append(record)
            if observer:
                observer(record, self)
        return records

    @property
    def is_finished(self) -> bool:
        return self.step >= self.curriculum.steps

    def windows(self) -> Iterator[dict[str, Any]]:
        """Train, yielding a record after each window. The state can be saved between two."""
        while not self.is_finished:
            # Yield outside this block, or the caller's code would run with the trainer's random
            # state.
            with own_random_state(self.seed, self.device):
                tasks, share, figures = self.begin_window(), self.tasks_per_step, []
                for step, first in enumerate(range(0, len(tasks), share), self.step):
                    measured, embeddings = self._train_step(tasks[first : first + share], step)
                    figures.append(measured)
                record = self.end_window(tasks, torch.stack(figures), embeddings)
            yield record

    def begin_window(self) -> list[Batch]:
        """Draw the tasks of the next window."""
        steps = min(self.rates.window, self.curriculum.stage_end - self.step)
        if self.validate:
            steps = min(steps, self.validate_every - self.step % self.validate_every)
        drawn = self.sampler.draw(self.curriculum.stage, steps * self.tasks_per_step)
        tasks = [task.to(self.device) for task in drawn]
        embed_ahead(self.learner, (task.texts for task in tasks))
        self._health.before_window(tasks)
        self._undone_before = self.rates.undone
        self._range_before = self.difficulty.state_dict() if self.difficulty else {}
        self.learner.train()
        return tasks

    def end_window(
        self, tasks: Sequence[Batch], figures: Tensor, embeddings: Tensor
    ) -> dict[str, Any]:
        """Keep or undo the window's updates, validate if that is due, and return the record.

        Args:
            figures: [T, 3] each step's loss, accuracy and task coefficient.
            embeddings: [N, D] those of the last task.
        """
        self.step += len(figures)
        self.rates.close_window()
        undone = self.rates.undone > self._undone_before
        if undone and self.difficulty:
            self.difficulty.load_state_dict(self._range_before)
        loss, accuracy, coefficient = figures.mean(0).tolist()
        if not undone:
            self._health.after_window(self.step, tasks, loss, embeddings)
        record: dict[str, Any] = {
            "step": self.step,
            "stage": self.curriculum.index + 1,
            "ways": max(task.ways for task in tasks),
            "temperature": self.curriculum.stage.temperature,
            "loss": None if undone else loss,
            "accuracy": None if undone else accuracy,
            "coefficient": coefficient,
            "rates": dict(zip(self.rates.groups, self.rates.rates.tolist(), strict=True)),
            "undone": undone,
        }
        if self.validate and (self.step % self.validate_every == 0 or self.is_finished):
            score = self.validate(self.learner)
            record["validation"] = score.record()
            self.curriculum.observe(score.loss)
        self.curriculum.reach(self.step)
        return record

    def _train_step(self, tasks: Sequence[Batch], step: int) -> tuple[Tensor, Tensor]:
        """One update. Returns its figures [3], and the last task's embeddings."""
        self.rates.zero_grad()
        measured = []
        for number in self.processes.share_of(tasks, _characters):
            task = tasks[number]
            loss, logits, embeddings = self._forward(task, step, number)
            (loss / len(tasks) if len(tasks) > 1 else loss).backward()
            figures = [loss.detach().float(), task.accuracy(logits)]
            if self.difficulty:
                known = embeddings[: task.known], task.labels[: task.known]
                figures.append(self.difficulty.ease(*known, task.ways))
            measured.append(torch.stack(figures))
        self.processes.add_gradients(self.rates.weights)

        loss, accuracy, *ease = self.processes.gather(torch.stack(measured)).mean(0)
        coefficient = self.difficulty.coefficient(*ease) if self.difficulty else loss.new_ones(())
        replay = partial(self._mean_loss, tasks, step)
        self.rates.step(loss, coefficient * self.schedule_factor(step), replay)
        return torch.stack([loss, accuracy, coefficient]), embeddings

    def _forward(self, task: Batch, step: int, number: int) -> Outcome:
        seed_torch(self.task_seed(step, number), self.device)
        outcome = self.learner(task)
        if step == 0 and (problem := outcome_problem(outcome, task)):
            raise InputError(f"a learner must {problem}")
        return outcome

    def _mean_loss(self, tasks: Sequence[Batch], step: int) -> Tensor:
        losses = [self._forward(task, step, number).loss for number, task in enumerate(tasks)]
        return torch.stack(losses).mean()

    def task_seed(self, step: int, number: int = 0) -> int:
        """The seed that gives a task the same dropout in a replay, on resuming, in any process."""
        return zlib.crc32(f"{self.seed} {step} {number}".encode())

    def schedule_factor(self, step: int) -> float:
        if not self.decay:
            return 1.0
        steps = self.curriculum.steps
        rising = max(1, steps // 10)
        return min((step + 1) / rising, (steps - step) / max(1, steps - rising))

    def state_dict(self) -> dict[str, Any]:
        """The state needed to resume, except the learner's weights."""
        return {"step": self.step} | {name: part.state_dict() for name, part in self._parts()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name, part in self._parts():
            part.load_state_dict(state[name])

    def _parts(self) -> list[tuple[str, Any]]:
        names = ("sampler", "curriculum", "rates", "difficulty")
        return [(name, getattr(self, name)) for name in names if getattr(self, name)]


def _characters(task: Batch) -> int:
    return sum(len(text) for text in task.texts if isinstance(text, str))
