"""Training a config into a run folder, so that a kill at any moment loses little."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import nn

from metacl.data import Splits
from metacl.encoders import ENCODERS
from metacl.encoders.base import warn_of_cut_texts
from metacl.encoders.checkpoints import save_tensors
from metacl.encoders.devices import launched_processes, own_random_state
from metacl.errors import InputError, require, warn
from metacl.outputs import refuse_overlap
from metacl.storage import refuse_to_overwrite, remove_abandoned, write_text
from metacl.store.migrations.run_configs import MANIFEST, resuming_config
from metacl.training.builders.instances import (
    build_encoder,
    build_learner,
    build_teacher,
    takes_an_encoder,
)
from metacl.training.builders.plan import TrainingPlan, training_device
from metacl.training.builders.splits import build_splits
from metacl.training.config.components import resolve_config
from metacl.training.config.given_learner import describe_learner, importable_kind, storable_encoder
from metacl.training.config.keys import Config
from metacl.training.config.loading import ConfigSource, load_config, named_files
from metacl.training.given_data import GivenData, as_data
from metacl.training.loop import Observer, Trainer
from metacl.training.observers import progress_bar, tensorboard
from metacl.training.processes import Processes
from metacl.training.runs.creating import create_run, save_checkpoint
from metacl.training.runs.restore import untrained_encoder
from metacl.training.runs.resuming import (
    load_checkpoint,
    refuse_changed_config,
    refuse_changed_data,
    start_from,
)
from metacl.training.runs.run import Run
from metacl.training.runs.run_folder import BEST, METRICS, RunFolder

CHECKPOINT_SECONDS = 20.0
_REOPENING = "another program can open this run only with Run(folder, learner=...)"


def meta_train(
    config: ConfigSource,
    folder: str | Path,
    data_dir: Path | None = None,
    resume: bool = False,
    observer: Observer | None = None,
    *,
    data: Any = None,
    learner: Any = None,
    progress: bool = False,
) -> Run:
    """Train a learner on episodes, write its run into a folder, and return that `Run`.

    Args:
        config: a bundled config's name, a YAML file, a dictionary of keys, or a `Config`.
        folder: a new or empty folder, unless the run in it is resumed.
        data_dir: where public data sets lie; by default $METACL_DATA, or they are downloaded.
        resume: continue the run in `folder`, if there is one.
        observer: called with each window's record and the trainer.
        data: takes the place of the config's data set: a (texts, labels) pair or any PyTorch data
            set of (input, label) pairs. A list or a dictionary of them is a collection of tasks.
        learner: takes the place of the config's learner. A class is built as `learner.kind` would
            be. An object brings its own encoder, is trained in place, and ends with the run's
            best weights.
        progress: show a progress bar.
    """
    earlier = _earlier_run(Path(folder), resume, data_dir)
    folder, data = Path(folder).resolve(), None if data is None else as_data(data)
    config, own_learner, needs_learner = _full_config(config, data, learner, earlier)
    refuse_overlap(folder, named_files(config))
    device = training_device(config)
    if earlier:
        refuse_changed_config(earlier, config, is_resolved=own_learner is None)
    splits = build_splits(config.data, config.seed, data_dir, data)
    if earlier:
        refuse_changed_data(earlier, splits)
    plan = TrainingPlan(config, splits)
    if own_learner is None:
        _refuse_other_inputs_than_texts(config, splits)

    with Processes.join(device) as processes:
        with own_random_state(config.seed, device):
            learner, encoder = _starting_learner(config, splits, earlier, data_dir, own_learner)
        trainer = plan.trainer(learner.to(device), processes)
        processes.wait()
        if processes.rank == 0:  # the only one that writes
            if not earlier:
                create_run(folder, config, splits, trainer, encoder, needs_learner)
            warn_of_cut_texts(encoder, splits.train.texts)
            with _sole_writer(folder), progress_bar(progress, observer) as watching:
                best = load_checkpoint(earlier, trainer) if earlier else -1.0
                _train(folder, plan, trainer, best, watching)
        else:
            if earlier:
                load_checkpoint(earlier, trainer)
            trainer.run()
        processes.wait()
    return Run(folder, trust_code=True, learner=own_learner, data_dir=data_dir)


def _earlier_run(folder: Path, resume: bool, data_dir: Path | None) -> RunFolder | None:
    if not (folder / MANIFEST).exists():
        refuse_to_overwrite(folder)
        return None
    if not resume:
        raise InputError(f"{folder} already holds a run; pass --resume, or choose another folder")
    return RunFolder(folder, data_dir=data_dir)


def _full_config(
    source: ConfigSource, data: GivenData | None, learner: Any, earlier: RunFolder | None
) -> tuple[Config, nn.Module | None, bool]:
    """The resolved config, the learner if an object was given, and whether reopening needs it."""
    overrides: dict[str, Any] = {}
    if data is not None:
        given = "tasks" if isinstance(data, list) else "corpus"
        overrides["data"] = {"given": given, "name": None, "path": None, "tasks": None}
    own_learner = learner if isinstance(learner, nn.Module) else None
    if learner is not None and own_learner is None:
        overrides["learner.kind"] = importable_kind(learner)
    config = load_config(source, overrides)
    if earlier:
        config = load_config(resuming_config(config.model_dump(), earlier.folder))
    config, is_rebuilt = resolve_config(config), True
    # Record the default, or resuming on more processes would silently change the tasks per step.
    config.episodes.per_step = config.episodes.per_step or launched_processes()
    if config.tensorboard:
        require("tensorboard", "tensorboard")
    if own_learner is not None:
        with own_random_state(config.seed, torch.device("cpu")):
            config, is_rebuilt = describe_learner(config, own_learner)
    kinds = config.learner.kind, config.encoder.kind
    if in_script := [kind for kind in kinds if kind.startswith("__main__")]:
        warn(f"{in_script[0]} is defined in the running script, so {_REOPENING}")
    elif not is_rebuilt:
        warn(f"a config cannot build this learner again, so {_REOPENING}")
    return config, own_learner, not is_rebuilt


def _refuse_other_inputs_than_texts(config: Config, splits: Splits) -> None:
    reads_texts = takes_an_encoder(config) and config.encoder.kind in ENCODERS
    if reads_texts and not all(isinstance(text, str) for text in splits.train.texts):
        raise InputError(
            f"the {config.encoder.kind} encoder reads texts, and this data holds other inputs; "
            "pass a learner that has an encoder for them, or name one in encoder.kind"
        )


def _starting_learner(
    config: Config,
    splits: Splits,
    earlier: RunFolder | None,
    data_dir: Path | None,
    learner: nn.Module | None,
) -> tuple[nn.Module, Any]:
    """The learner, and the encoder that it was given, if it takes one."""
    source = RunFolder(config.init) if config.init and not earlier else None
    if learner is not None:
        encoder = storable_encoder(learner)
    elif not takes_an_encoder(config):
        encoder = None
    elif earlier:
        encoder = untrained_encoder(earlier)
    else:
        encoder = build_encoder(config, splits.train.has_spans, data_dir)
    if learner is None:
        learner = build_learner(config, encoder, splits.train.classes, build_teacher(config))
    if source:
        start_from(source, config, splits, learner)
    return learner, encoder


def _train(
    folder: Path, plan: TrainingPlan, trainer: Trainer, best: float, observer: Observer | None
) -> None:
    """Train to the end, writing the metrics, the best weights and the checkpoints."""
    records = [r for r in RunFolder(folder).metrics() if r["step"] <= trainer.step]
    write_text(folder / METRICS, "".join(json.dumps(record) + "\n" for record in records))
    started = time.monotonic() - (records[-1]["seconds"] if records else 0)
    due = time.monotonic() + CHECKPOINT_SECONDS
    events = tensorboard(folder / "tensorboard", trainer.step) if plan.config.tensorboard else None
    with (folder / METRICS).open("a", buffering=1) as metrics, events or nullcontext() as log:
        for record in trainer.windows():
            if plan.watched:
                record["watched"] = plan.watched.score(trainer.learner).accuracy
            record["seconds"] = round(time.monotonic() - started, 3)
            if "validation" in record and record["validation"]["accuracy"] > best:
                best = record["validation"]["accuracy"]
                save_tensors(folder / BEST, trainer.learner.state_dict(), {"step": trainer.step})
            metrics.write(json.dumps(record) + "\n")
            if (now := time.monotonic()) >= due or trainer.step == trainer.curriculum.steps:
                os.fsync(metrics.fileno())
                save_checkpoint(folder, trainer, best)
                # A large model spends at most a twentieth of its time on checkpoints.
                due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
            if log:
                log(record)
            if observer:
                observer(record, trainer)


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another process is writing the run {folder}") from error
    with lock:
        remove_abandoned(folder)
        yield
