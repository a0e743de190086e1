"""A run's folder, as it is read back."""

import json
from collections.abc import Iterable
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
from metacl.training.results.result import Result

METRICS, ENCODER, RESULTS = "metrics.jsonl", "encoder", "results"
BEST, LAST = "best.safetensors", "last.safetensors"
Which = Literal["best", "last"]


class RunFolder:
    """The files of a finished or unfinished run. Reading them runs no code that they name."""

    def __init__(
        self, folder: str | Path, which: Which = "best", data_dir: Path | None = None
    ) -> None:
        self.folder, self.which, self.data_dir = Path(folder), which, data_dir
        self.manifest = run_manifest(self.folder)
        with reading(self.folder / CONFIG):
            self.config = validate(Config, stored_config(self.folder))

    def metrics(self) -> list[dict[str, Any]]:
        """A record for each window of updates, with its `step`, `loss`, `accuracy` and `rates`."""
        # The last piece is empty, or a line that a kill cut short.
        with reading(self.folder / METRICS):
            return list(map(json.loads, (self.folder / METRICS).read_text().split("\n")[:-1]))

    def corpus(self, part: str) -> Labelled | None:
        """The `test` or `validation` data or the `train` rows, if the folder holds them."""
        facts = self.manifest["data"].get(part)
        if facts is None or facts.get("inputs") == "other":
            return None
        has_tensors = facts.get("inputs") == "tensors"
        path = self.folder / f"{part}.{'safetensors' if has_tensors else 'json'}"
        is_always_held = part == "test" or (part == "train" and self.config.data.by_rows)
        if not (is_always_held or path.exists()):
            return None
        kind = TaskCollection if "tasks" in facts else Corpus
        with reading(path):
            return kind.from_json(load_tensors(path)[1] if has_tensors else read_json(path))

    def fingerprints(self) -> dict[str, str]:
        """The SHA-256 of each part of the data."""
        return {name: facts["sha256"] for name, facts in self.manifest["data"].items()}

    def weights(self) -> dict[str, Any]:
        """The learner's `state_dict`, on the CPU."""
        return load_tensors(self.weights_file(self.which))[0]

    def weights_file(self, which: Which) -> Path:
        """A run with no validation has only the last weights."""
        # The best weights are written before the record of their validation.
        is_best = which != "last" and any("validation" in record for record in self.metrics())
        return self.folder / (BEST if is_best else LAST)

    def step(self, which: Which) -> int:
        """The training step of those weights."""
        return read_state(self.weights_file(which))["step"]

    def results(self) -> list[Result]:
        """The tests that were kept, but for those of weights that training has since replaced."""
        kept = []
        for path in sorted((self.folder / RESULTS).glob("*.json")):
            with reading(path):
                result = Result.model_validate_json(path.read_bytes())
            if result.step == self.step("last" if result.conditions.last_weights else "best"):
                kept.append(result)
        return kept

    def warn_if_unfinished(self) -> None:
        # The last checkpoint may lag behind the metrics, but the best weights do not.
        is_best = self.weights_file(self.which).name == BEST
        step = self.metrics()[-1]["step"] if is_best else self.step("last")
        if step < self.config.steps:
            warn(f"the run is unfinished, at step {step} of {self.config.steps}; see --resume")

    def warn_of_seen(self, classes: Iterable[Any], sources: Iterable[str] | None) -> None:
        """Warn of test classes that the run trained on or, for a collection, of such sources."""
        if sources:
            trained_on = self.manifest["data"]["train"].get("tasks", {}).values()
            if seen := sorted(set(sources) & set(trained_on)):
                warn(f"{self.folder} trained on {len(seen)} test source(s), such as {seen[0]!r}")
        elif seen := sorted(set(classes) & set(self.manifest["classes"]), key=str):
            warn(f"{self.folder} trained on {len(seen)} of the test classes, such as {seen[0]!r}")
