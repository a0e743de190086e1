"""Going on from an earlier run: resuming it, or starting a new one from its weights."""

from typing import Any

import torch
from torch import nn

from metacl.data import Splits
from metacl.encoders.checkpoints import load_tensors
from metacl.errors import InputError, warn
from metacl.storage import reading
from metacl.training.config.components import BUILT_IN, resolve_config
from metacl.training.config.keys import Config
from metacl.training.config.loading import FILE_KEYS, flatten
from metacl.training.loop import Trainer
from metacl.training.runs.creating import describe_data
from metacl.training.runs.restore import load_into
from metacl.training.runs.run_folder import LAST, RunFolder

# The keys that may change on resuming: the data's paths, as long as its fingerprint is the same,
# the device and TensorBoard.
_FREE_TO_CHANGE = ["device", "tensorboard", *(key for key in FILE_KEYS if key.startswith("data."))]


def refuse_changed_config(run: RunFolder, config: Config, is_resolved: bool) -> None:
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


def refuse_changed_data(run: RunFolder, splits: Splits) -> None:
    old, new = run.manifest["data"], describe_data(splits)
    if changed := [name for name in old | new if old.get(name) != new.get(name)]:
        raise InputError(f"cannot resume {run.folder}: the {' and '.join(changed)} data changed")


def load_checkpoint(run: RunFolder, trainer: Trainer) -> float:
    """Load the last checkpoint into the trainer, and return the best validation accuracy so far."""
    weights, state = load_tensors(run.folder / LAST)
    with reading(run.folder / LAST), torch.no_grad():
        load_into(trainer.learner, weights, run)
        trainer.step = state["step"]
        if "trainer" in state:
            trainer.load_state_dict(state["trainer"])
        return state["best"]


def start_from(source: RunFolder, config: Config, splits: Splits, learner: nn.Module) -> None:
    """Load those of the source's weights that fit the learner, as all of its encoder's must."""
    _refuse_another_encoder(source.config.encoder.model_dump(), config.encoder.model_dump())
    own, weights = learner.state_dict(), source.weights()
    unfit = [name for name, w in weights.items() if name not in own or w.shape != own[name].shape]
    if unfit and (len(unfit) == len(weights) or any(n.startswith("encoder.") for n in unfit)):
        raise InputError(f"init: that run's {unfit[0]} has no place of its shape in this learner")
    if unfit:
        warn(f"init: {len(unfit)} of that run's tensors, such as {unfit[0]}, are not used")
    learner.load_state_dict({n: w for n, w in weights.items() if n not in unfit}, strict=False)
    if splits.test and not splits.by_rows:
        source.warn_of_seen(splits.test.classes, getattr(splits.test, "sources", None))


def _refuse_another_encoder(old: dict[str, Any], new: dict[str, Any]) -> None:
    for key in ("kind", "model", "vectors"):
        if old.get(key) != new.get(key):
            raise InputError(f"init: that run's encoder.{key} is {old.get(key)!r}, so use that")
    theirs = [member.get("model") for member in old.get("members", ())]
    if theirs != [member.get("model") for member in new.get("members", ())]:
        raise InputError("init: that run's encoder.members have other models, so use those")
