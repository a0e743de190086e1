"""Writing a new run's folder, and its checkpoints."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from torch import Tensor

from metacl.data import Splits
from metacl.data.tasks import Labelled, TaskCollection
from metacl.encoders import ENCODERS, save_encoder
from metacl.encoders.checkpoints import save_tensors
from metacl.storage import atomic, write_json, write_text
from metacl.store.migrations.run_configs import CONFIG, FORMAT_VERSION, MANIFEST
from metacl.training.config.keys import Config
from metacl.training.loop import Trainer
from metacl.training.runs.run_folder import ENCODER, LAST, METRICS
from metacl.version import __version__


def create_run(
    folder: Path,
    config: Config,
    splits: Splits,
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
        "versions": {"metacl": __version__, "python": platform.python_version()} | libraries,
        "data": describe_data(splits),
        "classes": splits.train.classes,
        "relations": splits.train.has_spans,
        "needs_learner": needs_learner,
    }
    with atomic(folder) as draft:
        write_json(draft / MANIFEST, manifest)
        write_json(draft / CONFIG, config.model_dump(mode="json"))
        write_text(draft / METRICS, "")
        for name in stored:
            if _kind_of_inputs(parts[name]) == "texts":
                write_json(draft / f"{name}.json", parts[name].to_json(), indent=None)
            elif _kind_of_inputs(parts[name]) == "tensors":
                save_tensors(draft / f"{name}.safetensors", {}, parts[name].to_json())
        if encoder is not None and config.encoder.kind in ENCODERS:
            save_encoder(encoder, draft / ENCODER)
        save_checkpoint(draft, trainer, best=-1.0)


def save_checkpoint(folder: Path, trainer: Trainer, best: float) -> None:
    """Save the last weights and, until the run is finished, all else that resuming needs."""
    state: dict[str, Any] = {"step": trainer.step, "best": best}
    if 0 < trainer.step < trainer.curriculum.steps:
        state["trainer"] = trainer.state_dict()
    save_tensors(folder / LAST, trainer.learner.state_dict(), state)


def describe_data(splits: Splits) -> dict[str, dict[str, Any]]:
    described = {}
    for name, part in splits.parts().items():
        facts = {"rows": len(part), "classes": len(part.classes), "sha256": part.fingerprint()}
        if isinstance(part, TaskCollection):
            facts["tasks"] = {task.name: task.source for task in part.tasks}
        if (inputs := _kind_of_inputs(part)) != "texts":
            facts["inputs"] = inputs
        described[name] = facts
    return described


def _kind_of_inputs(part: Labelled) -> str:
    """A run can hold a copy of texts or of tensors. Other inputs would need pickling."""
    for name, kind in (("texts", str), ("tensors", Tensor)):
        if all(isinstance(each, kind) for each in part.texts):
            return name
    return "other"
