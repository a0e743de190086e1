"""The students' runs: what each changes in `general/student`, and when it is scored."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.common import is_wanted, score_once
from benchmarks.student.narrowing import write_first_weights
from benchmarks.student.validation import TOKENS, on_validation
from metacl import load_config, meta_train
from metacl.classifier.presets import E5_SMALL
from metacl.encoders.checkpoints import load_tensors, save_tensors
from metacl.encoders.pretrained import MINILM
from metacl.training.builders.instances import build_encoder
from metacl.training.builders.plan import TrainingPlan
from metacl.training.builders.splits import build_splits
from metacl.training.config.components import resolve_config
from metacl.training.config.keys import Config

_SHORT_RUN = {"steps": 80, "episodes.per_step": 8}


class _AllScoredError(Exception):
    """Ends a run whose last scored step comes before the end of its config."""


@dataclass(frozen=True)
class Student:
    """One run, in a folder under runs/student, with a result for each scored step."""

    name: str
    scored_steps: tuple[int, ...]
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return Path("runs/student", re.sub(r"\W+", "-", self.name))

    @property
    def keys(self) -> dict[int, str]:
        return {step: f"{self.name}/{step}" for step in self.scored_steps}

    def config(self, **changes: Any) -> Config:
        changed = load_config("general/student", self.changes)
        return resolve_config(load_config(changed, changes))

    def measure(self) -> None:
        """Train, or resume, as far as the last step whose result is wanted."""
        wanted = [step for step, key in self.keys.items() if is_wanted("student", key)]
        if not wanted:
            return
        write_first_weights(self.config())

        def score(step: int) -> None:
            score_once("student", self.keys[step], self._scores, step)

        def keep_and_score(record: dict[str, Any], trainer: Any) -> None:
            if (step := record["step"]) in wanted:
                save_tensors(self._weights(step), trainer.learner.encoder.state_dict())
                score(step)
                if step == wanted[-1] and not trainer.is_finished:
                    raise _AllScoredError

        for step in [step for step in wanted if not step or self._weights(step).exists()]:
            score(step)
            wanted.remove(step)
        if wanted:
            with suppress(_AllScoredError):
                meta_train(self.config(), self.folder, resume=True, observer=keep_and_score)

    def _weights(self, step: int) -> Path:
        return self.folder / f"step-{step}.safetensors"

    def _scores(self, step: int) -> dict[str, Any]:
        config = self.config(encoder={"max_length": TOKENS})
        encoder = build_encoder(config, relations=False)
        if step:
            encoder.load_state_dict(load_tensors(self._weights(step))[0])
        plan = TrainingPlan(config, build_splits(config.data, config.seed))
        episodes = plan.sampler.draw(plan.curriculum.stage, step * config.episodes.per_step)
        seen = [text for episode in episodes for text in episode.texts]
        return {"texts": len(seen), "distinct": len(set(seen)), "tasks": on_validation(encoder)}


def _short(name: str, changes: dict[str, Any]) -> Student:
    return Student(name, (_SHORT_RUN["steps"],), _SHORT_RUN | changes)


# The default pair, at the length at which every encoder is scored.
PAIR = [
    {"model": MINILM, "max_length": TOKENS},
    {"model": E5_SMALL, "adapter": "general", "inner_layer": 8, "max_length": TOKENS},
]
SIX_LAYERS = Student("six layers", (0, 60, 250, 500, 1000, 1500, 2000))
TWELVE_LAYERS = Student(
    "twelve layers",
    (0, 120, 250, 500, 1000, 1500, 2000),
    {
        "encoder": {"model": "runs/wider-e5", "prompt": "", "inner_layer": 8, "max_length": TOKENS},
        "learner": {"teacher": PAIR, "copy_weight": 3},
        "episodes.per_step": 8,
        "steps": 4000,
    },
)
STARTS = [
    _short(
        "e5's lower six, all sources",
        {
            "encoder": {"model": "runs/narrowed-e5", "prompt": "", "layers": 6},
            "learner.copy_weight": 3,
        },
    ),
    _short("MiniLM, all sources", {}),
]
FEWER_SOURCES = [_short(f"MiniLM, {n} sources", {"data.train_sources": n}) for n in (3, 10)]
