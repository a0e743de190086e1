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
from metacl.errors import InputError, warn
from metacl.storage import (
    FORMAT_VERSION,
    atomic,
    load_tensors,
    reading,
    refuse_to_overwrite,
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
)
from metacl.training.components import BUILT_IN
from metacl.training.config import FILE_KEYS, flatten
from metacl.training.devices import Processes, own_random_state, pick_device
from metacl.training.loop import Observer, Trainer
from metacl.training.run import BEST, CONFIG, ENCODER, LAST, MANIFEST, METRICS, Run
from metacl.training.schema import Config
from metacl.training.testing import Score

CHECKPOINT_SECONDS = 20.0
# Data may move, as long as its fingerprint stays, and a run may move to another device.
_FREE_TO_CHANGE = ["device", *(key for key in FILE_KEYS if key.startswith("data."))]


def meta_train(
    config: Config,
    folder: str | Path,
    data_dir: Path | None = None,
    resume: bool = False,
    observer: Observer | None = None,
) -> Run:
    """Train, and return the run.

    Args:
        resume: continue the run in `folder`, if there is one.
        observer: called with each window's record and the trainer.
    """
    folder = Path(folder)
    earlier = Run(folder, trust_code=True) if (folder / MANIFEST).exists() else None
    if earlier and not resume:
        raise InputError(f"{folder} already holds a run; pass --resume, or choose another folder")
    if not earlier:
        refuse_to_overwrite(folder)
    folder, config, device = folder.resolve(), resolve_config(config), pick_device(config.device)
    # Written out, since resuming on more processes would otherwise change the run unseen.
    per_step = config.episodes.per_step or Processes.launched()
    config.episodes = config.episodes.model_copy(update={"per_step": per_step})
    if earlier:
        _refuse_changed_config(earlier, config)
    splits = build_splits(config.data, config.seed, data_dir)
    if earlier:
        _refuse_changed_data(earlier, splits)
    make_trainer, watch = plan_training(config, splits), build_watch(config, splits)

    with Processes.join(device) as processes, ExitStack() as stack:
        with own_random_state(config.seed, device):
            learner, encoder = _starting_learner(config, splits, earlier, data_dir)
        trainer = make_trainer(learner.to(device), processes)
        processes.wait()
        is_writer = processes.rank == 0
        if is_writer:
            if not earlier:
                _create(folder, config, splits, trainer, encoder)
            stack.enter_context(_sole_writer(folder))
        best = _restore(folder, trainer) if earlier else -1.0
        if is_writer:
            _train(folder, trainer, best, watch, observer)
            warn_of_cut_texts(encoder)
        else:
            trainer.run()
        processes.wait()
    return Run(folder, trust_code=True)


def _starting_learner(
    config: Config, splits: AnySplits, earlier: Run | None, data_dir: Path | None
) -> tuple[nn.Module, Any]:
    """The learner, and the encoder that it was given, if it asked for one."""
    encoder = None

    def make_encoder() -> nn.Module:
        nonlocal encoder
        if earlier and config.encoder.kind in BUILT_IN["encoder"]:
            encoder = earlier.new_encoder()
        else:
            encoder = build_encoder(config, splits.train.has_spans, data_dir)
        return encoder

    source = Run(config.init) if config.init and not earlier else None
    learner = build_learner(config, make_encoder, splits.train.classes)
    if source:
        _start_from(source, config, splits, learner)
    return learner, encoder


def _start_from(source: Run, config: Config, splits: AnySplits, learner: nn.Module) -> None:
    old, new = source.config.encoder.model_dump(), config.encoder.model_dump()
    for key in ("kind", "model", "vectors"):
        if old.get(key) != new.get(key):
            raise InputError(f"init: that run's encoder.{key} is {old.get(key)!r}, so use that")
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
    folder: Path, config: Config, splits: AnySplits, trainer: Trainer, encoder: Any
) -> None:
    parts = splits.parts()
    stored = [name for name in parts if name == "test" or (name == "train" and splits.by_rows)]
    libraries = {name: metadata.version(name) for name in ("torch", "transformers", "numpy")}
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": {"metacl": metacl.__version__, "python": platform.python_version()} | libraries,
        "data": _describe(splits),
        "classes": splits.train.classes,
        "relations": splits.train.has_spans,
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
    """The last weights and, until the run is finished, all else that resuming needs."""
    state: dict[str, Any] = {"step": trainer.step, "best": best}
    if 0 < trainer.step < trainer.curriculum.steps:
        state["trainer"] = trainer.state_dict()
    save_tensors(folder / LAST, trainer.learner.state_dict(), state)


def _restore(folder: Path, trainer: Trainer) -> float:
    """Returns the best validation accuracy so far."""
    weights, state = load_tensors(folder / LAST)
    with reading(folder / LAST), torch.no_grad():
        trainer.learner.load_state_dict(weights)
        trainer.step = state["step"]
        if "trainer" in state:
            trainer.load_state_dict(state["trainer"])
        elif trainer.step == 0:
            trainer.rates.snapshots.advance()
        return state["best"]


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"another process is writing the run {folder}") from error
    with lock:
        for left_by_a_kill in folder.glob(".*.part"):
            left_by_a_kill.unlink()
        yield


def _describe(splits: AnySplits) -> dict[str, dict[str, Any]]:
    described = {}
    for name, part in splits.parts().items():
        facts = {"rows": len(part), "classes": len(part.classes), "sha256": part.fingerprint()}
        if isinstance(part, TaskCollection):
            facts["tasks"] = {task.name: task.source for task in part.tasks}
        described[name] = facts
    return described


def _refuse_changed_config(run: Run, config: Config) -> None:
    stored = run.config
    # Resolving fills in the arguments that a later release has added, but imports the kinds.
    if all(getattr(stored, role).kind == getattr(config, role).kind for role in BUILT_IN):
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
