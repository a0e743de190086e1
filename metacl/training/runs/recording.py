"""What a run writes while it trains, so that a kill at any moment loses little."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from metacl.encoders.checkpoints import save_tensors
from metacl.storage import write_text
from metacl.training.builders.plan import TrainingPlan
from metacl.training.loop import Trainer
from metacl.training.observers import tensorboard
from metacl.training.runs.creating import save_checkpoint
from metacl.training.runs.run_folder import BEST, METRICS, RunFolder

CHECKPOINT_SECONDS = 20.0


@dataclass
class Recorder:
    """Writes a run's metrics, its best weights and its checkpoints.

    Attributes:
        best: the highest validation accuracy so far.
        started: the clock's reading at step 0, had the run never been stopped.
    """

    folder: Path
    plan: TrainingPlan
    trainer: Trainer
    best: float
    started: float
    metrics: TextIO
    log: Callable[[dict[str, Any]], None] | None

    def add(self, record: dict[str, Any]) -> None:
        """Complete a window's record, and write it."""
        learner = self.trainer.learner
        if self.plan.watched:
            record["watched"] = self.plan.watched.score(learner).accuracy
        record["seconds"] = round(time.monotonic() - self.started, 3)
        if "validation" in record and record["validation"]["accuracy"] > self.best:
            self.best = record["validation"]["accuracy"]
            save_tensors(self.folder / BEST, learner.state_dict(), {"step": self.trainer.step})
        self.metrics.write(json.dumps(record) + "\n")
        if self.log:
            self.log(record)

    def save(self) -> None:
        os.fsync(self.metrics.fileno())
        save_checkpoint(self.folder, self.trainer, self.best)


@contextmanager
def recording(
    folder: Path, plan: TrainingPlan, trainer: Trainer, best: float
) -> Iterator[Recorder]:
    """Go on from the trainer's step. Records past it are dropped, since they will be made again."""
    records = [r for r in RunFolder(folder).metrics() if r["step"] <= trainer.step]
    write_text(folder / METRICS, "".join(json.dumps(record) + "\n" for record in records))
    started = time.monotonic() - (records[-1]["seconds"] if records else 0)
    events = tensorboard(folder / "tensorboard", trainer.step) if plan.config.tensorboard else None
    with (folder / METRICS).open("a", buffering=1) as metrics, events or nullcontext() as log:
        yield Recorder(folder, plan, trainer, best, started, metrics, log)


class CheckpointTimer:
    def __init__(self) -> None:
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    def save_if_due(self, recorders: Sequence[Recorder]) -> None:
        now = time.monotonic()
        if now >= self._due or any(recorder.trainer.is_finished for recorder in recorders):
            for recorder in recorders:
                recorder.save()
            # A large model spends at most a twentieth of its time on checkpoints.
            self._due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
