"""From a config to a trainer, in a new run's folder or at an earlier run's checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import nn

from metacl.data import Splits
from metacl.encoders import ENCODERS
from metacl.encoders.base import warn_of_cut_texts
from metacl.encoders.devices import launched_processes, own_random_state
from metacl.errors import InputError, require, warn
from metacl.outputs import refuse_overlap
from metacl.storage import refuse_to_overwrite, remove_abandoned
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
from metacl.training.loop import Trainer
from metacl.training.processes import Processes
from metacl.training.runs.creating import create_run
from metacl.training.runs.recording import Recorder, recording
from metacl.training.runs.restore import untrained_encoder
from metacl.training.runs.resuming import (
    load_checkpoint,
    refuse_changed_config,
    refuse_changed_data,
    start_from,
)
from metacl.training.runs.run_folder import RunFolder

_REOPENING = "another program can open this run only with Run(folder, learner=...)"


@contextmanager
def open_run(
    config: ConfigSource,
    folder: str | Path,
    data_dir: Path | None,
    resume: bool,
    data: Any = None,
    learner: Any = None,
) -> Iterator[tuple[Trainer, Recorder | None]]:
    """The arguments are those of `meta_train`. Only the first process gets a recorder."""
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
        if processes.rank == 0:
            if not earlier:
                create_run(folder, config, splits, trainer, encoder, needs_learner)
            warn_of_cut_texts(encoder, splits.train.texts)
            with _sole_writer(folder):
                best = load_checkpoint(earlier, trainer) if earlier else -1.0
                with recording(folder, plan, trainer, best) as recorder:
                    yield trainer, recorder
        else:
            if earlier:
                load_checkpoint(earlier, trainer)
            yield trainer, None
        processes.wait()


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


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another process is writing the run {folder}") from error
    with lock:
        remove_abandoned(folder)
        yield
