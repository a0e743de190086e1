"""A run's folder, as it is read back."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import TaskCollection
from metacl.encoders import Encoder
from metacl.encoders.devices import own_random_state
from metacl.errors import warn
from metacl.prediction.inputs import as_texts
from metacl.storage import load_tensors, read_json, read_manifest, read_state, reading
from metacl.training.build import Labelled
from metacl.training.config.loading import validate
from metacl.training.config.schema import Config
from metacl.training.given_data import as_corpus
from metacl.training.runs import predicting, restore, run_tests
from metacl.training.runs.none_level import choose_level, level_corpus
from metacl.training.runs.testing import TEST_SEED, Score

MANIFEST, CONFIG, METRICS, ENCODER = "run.json", "config.json", "metrics.jsonl", restore.ENCODER
BEST, LAST = "best.safetensors", "last.safetensors"
Which = Literal["best", "last"]


class Run:
    """A finished or unfinished run. It holds its own test data, and needs nothing else.

    This class reads the folder. The work of building, testing and predicting is in restore.py,
    run_tests.py, predicting.py and none_level.py.

    Args:
        trust_code: allow importing the learner or encoder that the run names by import path.
        which: the `best` weights on validation, or the `last`. A run with no validation always uses
            the last.
        device: where the learner computes; by default where it was trained, if that is here.
        learner: an object like the one that was trained, to load the weights into.
        data_dir: where public data lies, if choosing the threshold for "none" needs it.
    """

    def __init__(
        self,
        folder: str | Path,
        trust_code: bool = False,
        which: Which = "best",
        device: str | None = None,
        learner: nn.Module | None = None,
        data_dir: Path | None = None,
    ) -> None:
        self.folder, self.trust_code, self.which = Path(folder), trust_code, which
        self.device, self.data_dir = device, data_dir
        self._none_levels: dict[tuple[int, int, float, bool], float] = {}
        self.manifest = read_manifest(self.folder / MANIFEST, "run")
        with reading(self.folder / CONFIG):
            self.config = validate(Config, read_json(self.folder / CONFIG))
        if learner is not None:
            self.learner = restore.trained_learner(self, learner)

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

    def _uses_best(self) -> bool:
        # The best weights are written before the record of their validation.
        return self.which == "best" and any("validation" in r for r in self.metrics())

    def _step_reached(self) -> int:
        """The step that the run has reached. The last checkpoint may lag behind the metrics."""
        if self._uses_best():
            return self.metrics()[-1]["step"]
        return read_state(self.folder / LAST)["step"]

    def new_encoder(self, **changes: Any) -> nn.Module:
        """The run's encoder, without its trained weights."""
        return restore.new_encoder(self, **changes)

    def trained_encoder(self, **changes: Any) -> Encoder:
        """The encoder alone, with `changes` to its settings. This imports no learner."""
        return restore.trained_encoder(self, **changes)

    @cached_property
    def learner(self) -> nn.Module:
        """The trained learner, in evaluation mode."""
        return restore.trained_learner(self)

    def predict(
        self,
        support_texts: Any,
        support_labels: Any,
        queries: Any,
        descriptions: Mapping[Any, str] | None = None,
        none_rate: float | None = None,
    ) -> list[Any]:
        """Each query's label among the support's classes, which may differ in size.

        Args:
            descriptions: words for each label, for a learner that uses them; by default the
                labels that are words. With an empty support, they name the classes.
            none_rate: the share of queries that you expect to fit no class; by default as in the
                run's test. Above 0, such a query gives None.
        """
        support = predicting.as_support(support_texts, support_labels, descriptions)
        texts = as_texts(queries)
        run_tests.warn_of_missing_spans(self, texts)
        rate = run_tests.none_rate_of(self, none_rate)

        def work() -> list[Any]:
            level = self._none_level(support, rate) if rate else None
            return predicting.predict(self.learner, support, texts, level)

        return self._compute(work)

    def _none_level(self, support: Corpus, rate: float) -> float:
        """The "none" threshold for a support of this shape. It is slow to find, so it is cached."""
        ways, shots = len(support.classes), int(np.median(support.sizes))
        key = ways, shots, rate, bool(support.descriptions)
        if key not in self._none_levels:
            corpus = level_corpus(self, shots, bool(support.descriptions))
            self._none_levels[key] = choose_level(self.learner, corpus, ways, shots, rate)
        return self._none_levels[key]

    def test(
        self,
        corpus: Labelled | tuple[Any, Any] | None = None,
        ways: int | None = None,
        shots: int | None = None,
        episodes: int | None = None,
        descriptions: bool = True,
        none_rate: float | None = None,
    ) -> Score:
        """Score on episodes from `corpus` or (texts, labels), or from the run's test data.

        A run whose data is split by rows is scored on each test row, unless `ways` is given.
        Without `descriptions`, the learner is not told what the classes mean. `none_rate` is the
        share of queries that belong to none of their episode's classes.
        """
        if not isinstance(corpus, TaskCollection | None):
            corpus = as_corpus(corpus)
        test = self.plan_test(self.learner, corpus, ways, shots, episodes, descriptions, none_rate)
        return self._compute(test)

    def plan_test(
        self,
        learner: nn.Module,
        corpus: Labelled | None = None,
        ways: int | None = None,
        shots: int | None = None,
        episodes: int | None = None,
        descriptions: bool = True,
        none_rate: float | None = None,
    ) -> Callable[[], Score]:
        """Return a function that runs `test` for any learner. Raises now if that is impossible."""
        return run_tests.plan_test(
            self, learner, corpus, ways, shots, episodes, descriptions, none_rate
        )

    def warn_of_seen_classes(self, test: Labelled) -> None:
        run_tests.warn_of_seen_classes(self, test)

    def warn_if_unfinished(self) -> None:
        if (reached := self._step_reached()) < self.config.steps:
            warn(f"the run is unfinished, at step {reached} of {self.config.steps}; see --resume")

    def _compute(self, work: Callable[[], Any]) -> Any:
        """Run `work` with a fixed seed, so that a learner that uses randomness is repeatable."""
        self.warn_if_unfinished()
        with own_random_state(TEST_SEED, next(self.learner.parameters()).device):
            return work()
