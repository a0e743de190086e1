"""A run's folder, as it is read back."""

import json
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import TaskCollection
from metacl.encoders import Encoder, load_encoder
from metacl.errors import InputError, warn
from metacl.learners.base import check_shots
from metacl.storage import load_tensors, read_json, read_manifest, read_state, reading
from metacl.training.build import Labelled, build_encoder, build_learner, episode_test
from metacl.training.components import BUILT_IN
from metacl.training.config import validate
from metacl.training.devices import own_random_state, pick_device
from metacl.training.schema import Config
from metacl.training.testing import TEST_SEED, Score, score_rows

MANIFEST, CONFIG, METRICS, ENCODER = "run.json", "config.json", "metrics.jsonl", "encoder"
BEST, LAST = "best.safetensors", "last.safetensors"
Which = Literal["best", "last"]


class Run:
    """A finished or unfinished run. It holds its own test data, and needs nothing else.

    Args:
        trust_code: allow importing the learner or encoder that the run names by import path.
        which: the `best` weights on validation, or the `last`, which also serve if it had none.
    """

    def __init__(self, folder: str | Path, trust_code: bool = False, which: Which = "best") -> None:
        self.folder, self.trust_code, self.which = Path(folder), trust_code, which
        self.manifest = read_manifest(self.folder / MANIFEST, "run")
        with reading(self.folder / CONFIG):
            self.config = validate(Config, read_json(self.folder / CONFIG))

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
        if self.config.encoder.kind in BUILT_IN["encoder"]:
            return load_encoder(self.folder / ENCODER, **changes)
        self._require_trust("encoder")
        return build_encoder(self.config, self.manifest["relations"])

    def trained_encoder(self, **changes: Any) -> Encoder:
        """The encoder alone, with `changes` to its settings. This imports no learner."""
        weights = self.weights()
        own = {
            n.removeprefix("encoder."): w for n, w in weights.items() if n.startswith("encoder.")
        }
        if not (own and (self.folder / ENCODER).is_dir()):
            raise InputError(f"{self.folder} did not train one of metacl's encoders")
        if self.config.encoder.kind == "glove-cnn":
            for name in changes.keys() & {"prompt", "max_length"}:
                raise InputError(f"{self.folder} has a GloVe encoder, whose {name} cannot be set")
        encoder = self.new_encoder(**changes)
        with reading(self.folder):
            assert isinstance(encoder, Encoder)
            encoder.load_state_dict(own)
        return encoder

    @cached_property
    def learner(self) -> nn.Module:
        """The trained learner, in evaluation mode, on a GPU if there is one."""
        self._require_trust("learner")
        place = pick_device("cpu" if self.config.device == "cpu" else "auto")
        with reading(self.folder), own_random_state(self.config.seed, place):
            learner = build_learner(self.config, self.new_encoder, self.manifest["classes"])
            learner.load_state_dict(self.weights())
        return learner.to(place).eval()

    def test(
        self,
        corpus: Labelled | None = None,
        ways: int | None = None,
        shots: int | None = None,
        episodes: int | None = None,
        descriptions: bool = True,
    ) -> Score:
        """Score on episodes from `corpus`, or from the run's test data.

        A run whose data is split by rows is scored on each test row, unless `ways` is given.
        Without `descriptions`, the learner is not told what the classes mean.
        """
        if (reached := self._step_reached()) < self.config.steps:
            warn(f"the run is unfinished, at step {reached} of {self.config.steps}; see --resume")
        test = self.plan_test(self.learner, corpus, ways, shots, episodes, descriptions)
        with own_random_state(TEST_SEED, next(self.learner.parameters()).device):
            return test()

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
        if corpus is None and (corpus := self.corpus("test")) is None:
            keys = "data.test_path" + ("" if self.config.data.by_rows else " or data.test_classes")
            keys = "data.test_sources" if self.config.data.tasks else keys
            raise InputError(
                f"{self.folder} has no test data; pass meta-test a file with --data, or train "
                f"with {keys}"
            )
        if not corpus:
            raise InputError("there are no labelled texts to test on")
        train = self.corpus("train") if self.config.data.by_rows else None
        if not descriptions:
            corpus, train = corpus.undescribed(), train and train.undescribed()
        size = self.config.test_size(ways, shots)
        if size is None:
            assert isinstance(train, Corpus)
            if isinstance(corpus, TaskCollection):
                raise InputError("this run is tested row by row; pass --ways to test on tasks")
            if unseen := set(corpus.classes) - set(train.classes):
                label = min(unseen, key=str)
                raise InputError(f"the run has no class {label!r}; pass --ways to test on episodes")
            if shots is not None or episodes:
                raise InputError("this run is tested row by row; pass --ways to test on episodes")
            return partial(score_rows, learner, train, corpus)
        if self.manifest["relations"] and not corpus.has_spans:
            warn("this run was trained on marked entities, and these texts have none")
        if not train:
            self.warn_of_seen_classes(corpus)
        config, ways = self.config, size[0]
        choices = config.test_shot_choices if shots is None else [shots]
        if isinstance(corpus, Corpus):
            choices = [size[1]]
            # A file of test rows was not made for episodes, and may have a single row of a class.
            large = [c for c, n in zip(corpus.classes, corpus.sizes, strict=True) if n > size[1]]
            if train and 0 < (small := len(corpus.classes) - len(large)) < len(corpus.classes):
                warn(f"left out {small} class(es) of {size[1]} rows or fewer")
                corpus = corpus.only(large)
        for count in choices:
            check_shots(learner, count)
        sizes = ways, shots, episodes or config.test.episodes
        test = episode_test(config, corpus, "a test episode", *sizes)
        wants_descriptions = descriptions and getattr(learner, "uses_descriptions", False)
        if wants_descriptions and not corpus.descriptions:
            warn("this learner uses class descriptions, and this data has none")
        return partial(test, learner)

    def warn_of_seen_classes(self, test: Labelled) -> None:
        if isinstance(test, TaskCollection):
            trained_on = self.manifest["data"]["train"].get("tasks", {}).values()
            if seen := sorted(set(test.sources) & set(trained_on)):
                warn(f"{self.folder} trained on {len(seen)} test source(s), such as {seen[0]!r}")
        elif seen := sorted(set(test.classes) & set(self.manifest["classes"]), key=str):
            warn(f"{self.folder} trained on {len(seen)} of the test classes, such as {seen[0]!r}")

    def _require_trust(self, role: str) -> None:
        kind = getattr(self.config, role).kind
        if kind not in BUILT_IN[role] and not self.trust_code:
            raise InputError(
                f"{self.folder} names the {role} {kind!r}, and importing that runs its code; if "
                "you trust it, pass --trust-code (trust_code=True in Python)"
            )
