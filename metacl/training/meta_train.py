"""Training a config into a run folder, so that a kill at any moment loses little."""

import json
import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import nn

import metacl
from metacl.data.tasks import TaskCollection
from metacl.encoders import save_encoder
from metacl.encoders.base import warn_of_cut_texts
from metacl.encoders.devices import launched_processes, own_random_state
from metacl.errors import InputError, require, warn
from metacl.storage import (
    FORMAT_VERSION,
    atomic,
    load_tensors,
    reading,
    refuse_to_overwrite,
    remove,
    save_tensors,
    write_json,
    write_text,
)
from metacl.training.build import (
    AnySplits,
    build_encoder,
    build_learner,
    build_splits,
    build_watch,
    plan_training,
    resolve_config,
    training_device,
)
from metacl.training.config.components import BUILT_IN
from metacl.training.config.given_learner import describe_learner, importable_kind, storable_encoder
from metacl.training.config.loading import FILE_KEYS, ConfigSource, flatten, load_config
from metacl.training.config.schema import Config
from metacl.training.devices import Processes
from metacl.training.given_data import GivenData, as_data
from metacl.training.loop import Observer, Trainer
from metacl.training.observers import progress_bar, tensorboard
from metacl.training.runs.restore import load_into
from metacl.training.runs.run import BEST, CONFIG, ENCODER, LAST, MANIFEST, METRICS, Run
from metacl.training.runs.testing import Score

CHECKPOINT_SECONDS = 20.0
# The keys that may change on resuming: the data's paths, as long as its fingerprint is the same,
# the device and TensorBoard.
_FREE_TO_CHANGE = ["device", "tensorboard", *(key for key in FILE_KEYS if key.startswith("data."))]
_REOPENING = "another program can open this run only with Run(folder, learner=...)"
TENSORBOARD = "tensorboard"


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
    """Train, and return the run.

    Args:
        config: a bundled config's name, a YAML file, a dictionary of keys, or a `Config`.
        resume: continue the run in `folder`, if there is one.
        observer: called with each window's record and the trainer.
        data: takes the place of the config's data set: a `Corpus` or a (texts, labels) pair, or a
            list or a dictionary of them, which is a collection of tasks.
        learner: takes the place of the config's learner. A class is built as `learner.kind` would
            be. An object brings its own encoder, is trained in place, and ends with the run's
            best weights.
        progress: show a progress bar.
    """
    folder = Path(folder)
    earlier = _earlier_run(folder, resume)
    folder, data = folder.resolve(), None if data is None else as_data(data)
    config, own_learner, needs_learner = _full_config(config, data, learner)
    device = training_device(config)
    if earlier:
        config.rates = config.rates.resuming(earlier.config.rates)
        _refuse_changed_config(earlier, config, is_resolved=own_learner is None)
    splits = build_splits(config.data, config.seed, data_dir, data)
    if earlier:
        _refuse_changed_data(earlier, splits)
    make_trainer, watch = plan_training(config, splits), build_watch(config, splits)

    with Processes.join(device) as processes, ExitStack() as stack:
        with own_random_state(config.seed, device):
            learner, encoder = _starting_learner(config, splits, earlier, data_dir, own_learner)
        trainer = make_trainer(learner.to(device), processes)
        processes.wait()
        is_writer = processes.rank == 0
        if is_writer:
            if not earlier:
                _create(folder, config, splits, trainer, encoder, needs_learner)
            stack.enter_context(_sole_writer(folder))
        best = _restore(earlier, trainer) if earlier else -1.0
        if is_writer:
            observer = stack.enter_context(progress_bar(progress, observer))
            if config.tensorboard:
                events = tensorboard(folder / TENSORBOARD, trainer.step, observer)
                observer = stack.enter_context(events)
            _train(folder, trainer, best, watch, observer)
            warn_of_cut_texts(encoder)
        else:
            trainer.run()
        processes.wait()
    return Run(folder, trust_code=True, learner=own_learner, data_dir=data_dir)


def _earlier_run(folder: Path, resume: bool) -> Run | None:
    if not (folder / MANIFEST).exists():
        refuse_to_overwrite(folder)
        return None
    if not resume:
        raise InputError(f"{folder} already holds a run; pass --resume, or choose another folder")
    return Run(folder, trust_code=True)


def _full_config(
    source: ConfigSource, data: GivenData | None, learner: Any
) -> tuple[Config, nn.Module | None, bool]:
    """The resolved config, the learner if an object was given, and whether reopening needs it."""
    overrides: dict[str, Any] = {}
    if data is not None:
        given = "tasks" if isinstance(data, list) else "corpus"
        overrides["data"] = {"given": given, "name": None, "path": None, "tasks": None}
    own_learner = learner if isinstance(learner, nn.Module) else None
    if learner is not None and own_learner is None:
        overrides["learner.kind"] = importable_kind(learner)
    config, is_rebuilt = resolve_config(load_config(source, overrides)), True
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


def _starting_learner(
    config: Config,
    splits: AnySplits,
    earlier: Run | None,
    data_dir: Path | None,
    learner: nn.Module | None,
) -> tuple[nn.Module, Any]:
    """The learner, and the encoder that it was given, if it asked for one."""
    encoder = None if learner is None else storable_encoder(learner)

    def make_encoder() -> nn.Module:
        nonlocal encoder
        if earlier and config.encoder.kind in BUILT_IN["encoder"]:
            encoder = earlier.new_encoder()
        else:
            encoder = build_encoder(config, splits.train.has_spans, data_dir)
        return encoder

    source = Run(config.init) if config.init and not earlier else None
    if learner is None:
        learner = build_learner(config, make_encoder, splits.train.classes)
    if source:
        _start_from(source, config, splits, learner)
    return learner, encoder


def _start_from(source: Run, config: Config, splits: AnySplits, learner: nn.Module) -> None:
    old, new = source.config.encoder.model_dump(), config.encoder.model_dump()
    for key in ("kind", "model", "vectors"):
        if old.get(key) != new.get(key):
            raise InputError(f"init: that run's encoder.{key} is {old.get(key)!r}, so use that")
    theirs, ours = ([m.get("model") for m in each.get("members", ())] for each in (old, new))
    if theirs != ours:
        raise InputError("init: that run's encoder.members have other models, so use those")
    own, weights = learner.state_dict(), source.weights()
    unfit = [name for name, w in weights.items() if name not in own or w.shape != own[name].shape]
    if unfit and (len(unfit) == len(weights) or any(n.startswith("encoder.") for n in unfit)):
        raise InputError(f"init: that run's {unfit[0]} has no place of its shape in this learner")
    if unfit:
        warn(f"init: {len(unfit)} of that run's tensors, such as {unfit[0]}, are not used")
    learner.load_state_dict({n: w for n, w in weights.items() if n not in unfit}, strict=False)
    if splits.test and not splits.by_rows:
        source.warn_of_seen_classes(splits.test)


def _create(
    folder: Path,
    config: Config,
    splits: AnySplits,
    trainer: Trainer,
    encoder: Any,
    needs_learner: bool,
) -> None:
    parts = splits.parts()
    # The "none" threshold is chosen on validation classes, or else on the training classes.
    needs_train = splits.by_rows or (config.test_none_rate and not splits.validation)
    is_needed = {"train": needs_train, "validation": not config.data.is_collection, "test": True}
    stored = [name for name in parts if is_needed[name]]
    libraries = {name: metadata.version(name) for name in ("torch", "transformers", "numpy")}
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": {"metacl": metacl.__version__, "python": platform.python_version()} | libraries,
        "data": _describe(splits),
        "classes": splits.train.classes,
        "relations": splits.train.has_spans,
        "needs_learner": needs_learner,
    }
    with atomic(folder) as draft:
        write_json(draft / MANIFEST, manifest)
        write_json(draft / CONFIG, config.model_dump(mode="json"))
        write_text(draft / METRICS, "")
        for name in stored:
            write_json(draft / f"{name}.json", parts[name].to_json(), indent=None)
        if encoder is not None and config.encoder.kind in BUILT_IN["encoder"]:
            save_encoder(encoder, draft / ENCODER)
        _checkpoint(draft, trainer, best=-1.0)


def _train(
    folder: Path,
    trainer: Trainer,
    best: float,
    watch: Callable[[nn.Module], Score] | None,
    observer: Observer | None,
) -> None:
    records = [r for r in Run(folder).metrics() if r["step"] <= trainer.step]
    write_text(folder / METRICS, "".join(json.dumps(record) + "\n" for record in records))
    started = time.monotonic() - (records[-1]["seconds"] if records else 0)
    due = time.monotonic() + CHECKPOINT_SECONDS
    with (folder / METRICS).open("a", buffering=1) as metrics:
        for record in trainer.windows():
            if watch:
                record["watched"] = watch(trainer.learner).accuracy
            record["seconds"] = round(time.monotonic() - started, 3)
            if "validation" in record and record["validation"]["accuracy"] > best:
                best = record["validation"]["accuracy"]
                save_tensors(folder / BEST, trainer.learner.state_dict(), {"step": trainer.step})
            metrics.write(json.dumps(record) + "\n")
            if (now := time.monotonic()) >= due or trainer.step == trainer.curriculum.steps:
                os.fsync(metrics.fileno())
                _checkpoint(folder, trainer, best)
                # A large model spends at most a twentieth of its time on checkpoints.
                due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
            if observer:
                observer(record, trainer)


def _checkpoint(folder: Path, trainer: Trainer, best: float) -> None:
    """Save the last weights and, until the run is finished, all else that resuming needs."""
    state: dict[str, Any] = {"step": trainer.step, "best": best}
    if 0 < trainer.step < trainer.curriculum.steps:
        state["trainer"] = trainer.state_dict()
    save_tensors(folder / LAST, trainer.learner.state_dict(), state)


def _restore(run: Run, trainer: Trainer) -> float:
    """Load the last checkpoint into the trainer, and return the best validation accuracy so far."""
    weights, state = load_tensors(run.folder / LAST)
    with reading(run.folder / LAST), torch.no_grad():
        load_into(trainer.learner, weights, run)
        trainer.step = state["step"]
        if "trainer" in state:
            trainer.load_state_dict(state["trainer"])
        return state["best"]


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another process is writing the run {folder}") from error
    with lock:
        for left_by_a_kill in folder.glob(".*.part"):
            remove(left_by_a_kill)
        yield


def _describe(splits: AnySplits) -> dict[str, dict[str, Any]]:
    described = {}
    for name, part in splits.parts().items():
        facts = {"rows": len(part), "classes": len(part.classes), "sha256": part.fingerprint()}
        if isinstance(part, TaskCollection):
            facts["tasks"] = {task.name: task.source for task in part.tasks}
        described[name] = facts
    return described


def _refuse_changed_config(run: Run, config: Config, is_resolved: bool) -> None:
    stored = run.config
    # Resolving adds the defaults of arguments that the stored config lacks. It also imports each
    # `kind`, so it is done only if those match the new config's.
    is_alike = all(getattr(stored, role).kind == getattr(config, role).kind for role in BUILT_IN)
    if is_resolved and is_alike:
        stored = resolve_config(stored)
    old, new = (flatten(each.model_dump(mode="json")) for each in (stored, config))
    changes = [
        f"{key} from {old.get(key)!r} to {new.get(key)!r}"
        for key in old | new
        if old.get(key) != new.get(key) and key not in _FREE_TO_CHANGE
    ]
    if changes:
        raise InputError(f"cannot resume {run.folder}: the config changed {', '.join(changes)}")


def _refuse_changed_data(run: Run, splits: AnySplits) -> None:
    old, new = run.manifest["data"], _describe(splits)
    if changed := [name for name in old | new if old.get(name) != new.get(name)]:
        raise InputError(f"cannot resume {run.folder}: the {' and '.join(changed)} data changed")
