"""A run's manifest and config, in today's terms whichever release stored them.

In format 1, `maml` named Proto-MAML, and a config without `rates.policy` had the paper's. The
bounded policy had the task's coefficient and the LSTM by default.
"""

import re
from pathlib import Path
from typing import Any

from metacl.storage import read_json, read_manifest, reading

FORMAT_VERSION = 2
MANIFEST, CONFIG = "run.json", "config.json"

# The kind of each class that format 1 could name by an import path, which has since moved.
_LEARNER_KINDS = {
    "Prototypical": "proto",
    "DescribedPrototypes": "described",
    "RidgeRegression": "ridge",
    "LeaveOneOutRidge": "leave-one-out",
    "GatedBlend": "gated",
    "HybridAttention": "hatt",
    "MLMAN": "mlman",
    "MAML": "maml",
    "FineTuner": "bert",
    "TripletNetwork": "triplet",
    "SoftmaxNetwork": "cross-entropy",
    "L2LGradient": "l2l",
    "L2LPrototypical": "l2l-proto",
}


def run_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / MANIFEST, "run", FORMAT_VERSION)


def stored_config(folder: Path) -> dict[str, Any]:
    config = read_json(folder / CONFIG)
    if run_manifest(folder)["format_version"] > 1:
        return config
    with reading(folder / CONFIG):
        return _with_todays_kinds(config) | {"rates": {"policy": "paper"} | config["rates"]}


def resuming_config(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The config that is given to resume a run, read as the release that began the run read it."""
    if run_manifest(folder)["format_version"] > 1:
        return given
    rates, stored = given["rates"], stored_config(folder)["rates"]
    if rates["policy"] != stored["policy"] == "paper":
        rates = rates | {"policy": "paper", "update": stored["update"]}
    if given["rates"]["policy"] == "bounded":
        rates = rates | {key: stored[key] for key in ("task", "hidden") if not rates[key]}
    return _with_todays_kinds(given) | {"rates": rates}


def _with_todays_kinds(config: dict[str, Any]) -> dict[str, Any]:
    learner, encoder = dict(config["learner"]), dict(config["encoder"])
    learner["kind"] = _LEARNER_KINDS.get(_our_class(learner["kind"]), learner["kind"])
    if learner["kind"] == "maml":
        learner["kind"] = "proto-maml"
    elif learner["kind"] == "l2l":
        learner.setdefault("wraps", "proto-maml")
    # Not its short kind, since a run holds the files only of an encoder that is named by that.
    if name := _our_class(encoder["kind"]):
        encoder["kind"] = f"metacl.encoders:{name}"
    return config | {"learner": learner, "encoder": encoder}


def _our_class(kind: str) -> str:
    """The class's name, if this is an import path into metacl."""
    return re.split("[:.]", kind)[-1] if kind.startswith("metacl.") else ""
