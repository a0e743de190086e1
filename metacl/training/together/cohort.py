"""Runs that take their windows side by side. Those whose episodes agree in size share a stack."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch

from metacl.encoders.base import Encoder, Tokens
from metacl.encoders.devices import own_random_state
from metacl.episodes import Batch
from metacl.errors import InputError
from metacl.rates import TaskDifficulty
from metacl.training.builders.sampling import build_stages
from metacl.training.config.keys import Config
from metacl.training.runs.recording import CheckpointTimer, Recorder
from metacl.training.together.stack import Planned, Stack, Trained


def why_alone(config: Config) -> str | None:
    """What keeps a resolved config from training together with others, if anything does."""
    rates, episodes = config.rates, config.episodes
    needs = {
        "the glove-cnn encoder": config.encoder.kind == "glove-cnn",
        "the learner proto or hatt": config.learner.kind in ("proto", "hatt"),
        "no descriptions": not config.learner.model_dump().get("descriptions"),
        "SGD": rates.rule == "sgd",
        "fixed rates, or the paper's policy with first-order gradients": not rates.are_learned
        or (rates.policy, rates.gradient) == ("paper", "first-order"),
        "one data set, not a collection": not config.data.is_collection,
        "one episode a step": episodes.kind == "classes" and episodes.per_step in (None, 1),
        "episodes of one size": not (episodes.shot_choices or episodes.max_texts),
        'no "none" queries': not episodes.none_rate,
        "no augmentation": not any(stage.temperature for stage in build_stages(config)),
    }
    return next((f"training together needs {what}" for what, has in needs.items() if not has), None)


def cohort_key(config: Config) -> str:
    """Runs with the same key have learners of one architecture, on one device."""
    deciding: Any = dict.fromkeys(("data", "encoder", "learner", "device"), True)
    return config.model_dump_json(include=deciding | {"episodes": {"shots"}})


def train_together(recorders: Sequence[Recorder]) -> None:
    """Train open runs of one `cohort_key` to their ends, but for any that keep diverging."""
    members, timer = [_Member(recorder) for recorder in recorders], CheckpointTimer()
    stacks: dict[Any, Stack] = {}
    while members := [member for member in members if member.goes_on]:
        by_shape = defaultdict(list)
        for member in members:
            member.begin_window()
            by_shape[member.shape].append(member)
        groups = {(shape, *group): group for shape, group in by_shape.items()}
        # A stack that sat a window out is dropped, since its learners' weights have moved on.
        stacks = {key: stacks[key] for key in groups if key in stacks}
        for key, group in groups.items():
            if key not in stacks:
                stacks[key] = _stack_of(group)
            results = stacks[key].train([member.planned for member in group])
            for member, trained in zip(group, results, strict=True):
                member.end_window(trained)
        # All save at once, so that a resumed cohort forms the same stacks.
        timer.save_if_due([member.recorder for member in members if not member.has_failed])


def _stack_of(group: list["_Member"]) -> Stack:
    first = group[0]
    learners = [member.trainer.learner for member in group]
    return Stack(learners, first.trainer.rates.groups, first.tasks[0])


class _Member:
    """One run. Its own `Trainer` does all but the updates: drawing, the guard, the policy."""

    tasks: list[Batch]
    planned: Planned

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.trainer = recorder, recorder.trainer
        self.has_failed = False
        # A run without a coefficient gets a stand-in, whose result the stack discards.
        self._difficulty = self.trainer.difficulty or TaskDifficulty()
        self._corpus_tokens: Tokens | None = None

    @property
    def goes_on(self) -> bool:
        return not (self.trainer.is_finished or self.has_failed)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tasks[0].ways, *self.planned.mask.shape

    def begin_window(self) -> None:
        trainer, difficulty = self.trainer, self._difficulty
        self.tasks = trainer.begin_window()
        steps = range(trainer.step, trainer.step + len(self.tasks))
        rows = self._on_device(np.stack([task.rows for task in self.tasks]))
        schedule = self._on_device([trainer.schedule_factor(step) for step in steps])
        features, mask = self._tokens()
        self.planned = Planned(
            features[rows],
            mask[rows],
            torch.stack([task.labels for task in self.tasks]),
            self._on_device([trainer.task_seed(step) for step in steps]),
            trainer.rates.planned_rates(len(steps)) * schedule[:, None],
            self._on_device(trainer.difficulty is not None),
            self._on_device(float(difficulty.class_factor(self.tasks[0].ways))),
            self._on_device(float(difficulty.beta)),
            self._on_device(difficulty.extremes),
            self._on_device(difficulty.tasks),
        )

    def end_window(self, trained: Trained) -> None:
        trainer, (losses, _, coefficients) = self.trainer, trained.figures.unbind(1)
        self._difficulty.extremes, self._difficulty.tasks = trained.extremes, trained.tasks
        rates = self.planned.rates * coefficients[:, None]
        trainer.rates.note_updates(rates, losses, trained.slopes)
        try:
            with own_random_state(trainer.seed, trainer.device):
                record = trainer.end_window(self.tasks, trained.figures, trained.embeddings)
        except InputError:
            self.has_failed = True
        else:
            self.recorder.add(record)

    def _tokens(self) -> Tokens:
        """The whole corpus stays on the device, so a window sends only its texts' row numbers."""
        if self._corpus_tokens is None:
            encoder = cast(Encoder, self.trainer.learner.encoder)
            self._corpus_tokens = encoder.tokenise(self.tasks[0].corpus.texts)
        return self._corpus_tokens

    def _on_device(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values).to(self.trainer.device, non_blocking=True)
