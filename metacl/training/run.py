"""A run's folder, as it is read back."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import TaskCollection
from metacl.encoders import Encoder
from metacl.errors import warn
from metacl.prediction.inputs import as_texts
from metacl.storage import load_tensors, read_json, read_manifest, read_state, reading
from metacl.training import predicting, restore, run_tests
from metacl.training.build import Labelled
from metacl.training.config import validate
from metacl.training.devices import own_random_state
from metacl.training.given_data import as_corpus
from metacl.training.schema import Config
from metacl.training.testing import TEST_SEED, Score

MANIFEST, CONFIG, METRICS, ENCODER = "run.json", "config.json", "metrics.jsonl", restore.ENCODER
BEST, LAST = "best.safetensors", "last.safetensors"
Which = Literal["best", "last"]


class Run:
    """A finished or unfinished run. It holds its own test data, and needs nothing else.

    This class reads the folder. Its methods that build, test or predict only call the functions
    in restore.py, run_tests.py and predicting.py.

    Args:
        trust_code: allow importing the learner or encoder that the run names by import path.
        which: the `best` weights on validation, or the `last`, which also serve if it had none.
        device: where the learner computes; by default where it was trained, if that is here.
        learner: an object like the one that was trained, to load the weights into.
    """

    def __init__(
        self,
        folder: str | Path,
        trust_code: bool = False,
        which: Which = "best",
        device: str | None = None,
        learner: nn.Module | None = None,
    ) -> None:
        self.folder, self.trust_code, self.which = Path(folder), trust_code, which
        self.device = device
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
        """The `test` data or, for data split by rows, the `train` rows."""
        path = self.folder / f"{part}.json"
        if part not in self.manifest["data"]:
            return None
        kind = TaskCollection if "tasks" in self.manifest["data"][part] else Corpus
        with reading(path):
            return kind.from_json(read_json(path))

    def weights(self) -> dict[str, Any]:
        return load_tensors(self.folder / (BEST if self._uses_best() else LAST))[0]

    def _uses_best(self) -> bool:
        # The best weights are written before the record of their validation.
        return self.which == "best" and any("validation" in r for r in self.metrics())

    def _step_reached(self) -> int:
        """By the weights in use. The last ones may lag behind the records."""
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
    ) -> list[Any]:
        """Each query's label among the support's classes, which may differ in size.

        Args:
            descriptions: words for each label, for a learner that uses them; by default the
                labels that are words. With an empty support, they name the classes.
        """
        support = predicting.as_support(support_texts, support_labels, descriptions)
        texts = as_texts(queries)
        run_tests.warn_of_missing_spans(self, texts)
        return self._compute(lambda: predicting.predict(self.learner, support, texts))

    def test(
        self,
        corpus: Labelled | tuple[Any, Any] | None = None,
        ways: int | None = None,
        shots: int | None = None,
        episodes: int | None = None,
        descriptions: bool = True,
    ) -> Score:
        """Score on episodes from `corpus` or (texts, labels), or from the run's test data.

        A run whose data is split by rows is scored on each test row, unless `ways` is given.
        Without `descriptions`, the learner is not told what the classes mean.
        """
        if not isinstance(corpus, TaskCollection | None):
            corpus = as_corpus(corpus)
        test = self.plan_test(self.learner, corpus, ways, shots, episodes, descriptions)
        return self._compute(test)

    def plan_test(
        self,
        learner: nn.Module,
        corpus: Labelled | None = None,
        ways: int | None = None,
        shots: int | None = None,
        episodes: int | None = None,
        descriptions: bool = True,
    ) -> Callable[[], Score]:
        """What `test` would do, for any learner. An impossible test is refused now."""
        return run_tests.plan_test(self, learner, corpus, ways, shots, episodes, descriptions)

    def warn_of_seen_classes(self, test: Labelled) -> None:
        run_tests.warn_of_seen_classes(self, test)

    def _compute(self, work: Callable[[], Any]) -> Any:
        """With a fixed seed, so that a learner that draws random numbers repeats its answers."""
        if (reached := self._step_reached()) < self.config.steps:
            warn(f"the run is unfinished, at step {reached} of {self.config.steps}; see --resume")
        with own_random_state(TEST_SEED, next(self.learner.parameters()).device):
            return work()
