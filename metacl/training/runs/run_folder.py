"""A run's folder, as it is read back."""

import json
from pathlib import Path
from typing import Any, Literal

from metacl.data import Corpus
from metacl.data.tasks import Labelled, TaskCollection
from metacl.encoders.checkpoints import load_tensors, read_state
from metacl.errors import warn
from metacl.storage import read_json, reading
from metacl.store.migrations.run_configs import CONFIG, run_manifest, stored_config
from metacl.training.config.keys import Config
from metacl.training.config.loading import validate

METRICS, ENCODER = "metrics.jsonl", "encoder"
BEST, LAST = "best.safetensors", "last.safetensors"
Which = Literal["best", "last"]


class RunFolder:
    """The files of a finished or unfinished run. Reading them runs no code that they name."""

    def __init__(self, folder: str | Path, which: Which = "best") -> None:
        self.folder, self.which = Path(folder), which
        self.manifest = run_manifest(self.folder)
        with reading(self.folder / CONFIG):
            self.config = validate(Config, stored_config(self.folder))

    def metrics(self) -> list[dict[str, Any]]:
        """One record for each window. A line that a kill cut short is left out."""
        with reading(self.folder / METRICS):
            return list(map(json.loads, (self.folder / METRICS).read_text().split("\n")[:-1]))

    def corpus(self, part: str) -> Labelled | None:
        """The `test` or `validation` data or the `train` rows, if the folder holds them."""
        path = self.folder / f"{part}.json"
        is_always_held = part == "test" or (part == "train" and self.config.data.by_rows)
        if part not in self.manifest["data"] or not (is_always_held or path.exists()):
            return None
        kind = TaskCollection if "tasks" in self.manifest["data"][part] else Corpus
        with reading(path):
            return kind.from_json(read_json(path))

    def fingerprints(self) -> dict[str, str]:
        """The SHA-256 of each part of the data."""
        return {name: facts["sha256"] for name, facts in self.manifest["data"].items()}

    def weights(self) -> dict[str, Any]:
        return load_tensors(self.folder / (BEST if self._uses_best() else LAST))[0]

    def warn_if_unfinished(self) -> None:
        # The last checkpoint may lag behind the metrics, but the best weights do not.
        state = self.metrics()[-1] if self._uses_best() else read_state(self.folder / LAST)
        if state["step"] < self.config.steps:
            progress = f"step {state['step']} of {self.config.steps}"
            warn(f"the run is unfinished, at {progress}; see --resume")

    def warn_of_seen_classes(self, test: Labelled) -> None:
        if isinstance(test, TaskCollection):
            trained_on = self.manifest["data"]["train"].get("tasks", {}).values()
            if seen := sorted(set(test.sources) & set(trained_on)):
                warn(f"{self.folder} trained on {len(seen)} test source(s), such as {seen[0]!r}")
        elif seen := sorted(set(test.classes) & set(self.manifest["classes"]), key=str):
            warn(f"{self.folder} trained on {len(seen)} of the test classes, such as {seen[0]!r}")

    def _uses_best(self) -> bool:
        # The best weights are written before the record of their validation.
        return self.which == "best" and any("validation" in r for r in self.metrics())
