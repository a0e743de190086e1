"""Building a run's encoder and learner again from its folder."""

from typing import Any

from torch import nn

from metacl.encoders import ENCODERS, load_encoder
from metacl.errors import InputError
from metacl.training.builders.instances import build_encoder, build_learner, takes_an_encoder
from metacl.training.config.components import BUILT_IN
from metacl.training.runs.run_folder import ENCODER, RunFolder


def untrained_encoder(run: RunFolder) -> nn.Module:
    if run.config.encoder.kind in ENCODERS:
        return load_encoder(run.folder / ENCODER)
    return build_encoder(run.config, run.manifest["relations"], run.data_dir)


def load_into(learner: nn.Module, weights: dict[str, Any], run: RunFolder) -> None:
    """Load the weights, after checking that the learner has the same tensor names and shapes."""
    own, saved = ({n: w.shape for n, w in each.items()} for each in (learner.state_dict(), weights))
    if unlike := sorted(name for name in own | saved if own.get(name) != saved.get(name)):
        raise InputError(f"this learner is not like that of {run.folder}: {unlike[0]} differs")
    learner.load_state_dict(weights)


def untrained_learner(run: RunFolder, trust_code: bool) -> nn.Module:
    if run.manifest.get("needs_learner"):
        raise InputError(
            f"{run.folder} trained a learner that was built in Python; build one like it, and "
            "open the run with Run(folder, learner=...)"
        )
    for role in ("learner", "encoder"):
        kind = getattr(run.config, role).kind
        if kind not in BUILT_IN[role] and not trust_code:
            raise InputError(
                f"{run.folder} names the {role} {kind!r}, and importing that runs its code; if "
                "you trust it, pass --trust-code (trust_code=True in Python)"
            )
    encoder = untrained_encoder(run) if takes_an_encoder(run.config) else None
    return build_learner(run.config, encoder, run.manifest["classes"])
