"""A run as users open it: its folder, with its learner ready to test and to predict."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from metacl.data import Corpus
from metacl.data.tasks import Labelled, TaskCollection
from metacl.encoders import Encoder, load_encoder
from metacl.encoders.devices import device_or_auto, own_random_state, pick_device
from metacl.errors import InputError, warn
from metacl.labels.values import as_texts
from metacl.storage import reading, write_text
from metacl.training.given_data import as_corpus
from metacl.training.results.result import Result
from metacl.training.runs.none_threshold import none_rate_of, threshold_episodes
from metacl.training.runs.predicting import as_support, predict
from metacl.training.runs.restore import load_into, untrained_learner
from metacl.training.runs.run_folder import ENCODER, RESULTS, RunFolder, Which
from metacl.training.runs.testing import (
    BY_ROWS,
    Request,
    check_test,
    plan_test,
    result_of,
    take_test,
    warn_of_missing_spans,
)
from metacl.training.scoring import TEST_SEED, EpisodeTest, Score
from metacl.training.scoring.frozen_tests import save_test


class Run(RunFolder):
    """A finished or unfinished run of `meta_train`. Its folder holds its own test data.

    Args:
        folder: the run's folder.
        trust_code: allow importing the learner or encoder that the run names by import path.
        which: the `best` weights on validation, or the `last`. A run with no validation always uses
            the last.
        device: where the learner computes; by default where it was trained, if that is here.
        learner: an object like the one that was trained, to load the weights into.
        data_dir: where public data lies, if choosing the threshold for "none" needs it.

    Attributes:
        config: the `Config` that it was trained with.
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
        super().__init__(folder, which, data_dir)
        self.trust_code, self.device = trust_code, device
        self._thresholds: dict[tuple[int, int, float, bool], float] = {}
        if learner is not None:
            self.learner = self._load(learner)

    @cached_property
    def learner(self) -> nn.Module:
        """The trained learner, in evaluation mode."""
        return self._load(None)

    def _load(self, blank: nn.Module | None) -> nn.Module:
        """The run's weights in `blank`, or in a learner that is built from the run's config."""
        place = pick_device(self.device) if self.device else device_or_auto(self.config.device)
        if blank is None:
            with own_random_state(self.config.seed, place), reading(self.folder):
                blank = untrained_learner(self, self.trust_code)
        # Noted now, since a run that is still training goes on to write other weights.
        self._loaded_step = self.step(self.which)
        load_into(blank, self.weights(), self)
        return blank.to(place).eval()

    def trained_encoder(self, **changes: Any) -> Encoder:
        """The encoder alone, with `changes` to its settings. This imports no learner."""
        weights = {
            name.removeprefix("encoder."): weight
            for name, weight in self.weights().items()
            if name.startswith("encoder.")
        }
        if not (weights and (self.folder / ENCODER).is_dir()):
            raise InputError(f"{self.folder} did not train one of metacl's encoders")
        fixed = sorted(changes.keys() & {"prompt", "max_length"})
        if fixed and self.config.encoder.kind == "glove-cnn":
            raise InputError(f"{self.folder} has a GloVe encoder, whose {fixed[0]} cannot be set")
        encoder = load_encoder(self.folder / ENCODER, **changes)
        with reading(self.folder):
            assert isinstance(encoder, Encoder)
            encoder.load_state_dict(weights)
        return encoder

    def test(
        self,
        corpus: Labelled | tuple[Any, Any] | None = None,
        ways: int | None = None,
        shots: int | None = None,
        episodes: int | None = None,
        descriptions: bool = True,
        none_rate: float | None = None,
        *,
        seed: int | None = None,
        save_episodes: str | Path | None = None,
        episodes_from: str | Path | None = None,
        keep: bool = False,
    ) -> Score:
        """Score the learner on episodes: its `accuracy` and `ci95`, and each one's `accuracies`.

        A run whose data is split by rows is scored on each test row, unless `ways` is given.

        Args:
            corpus: a labelled data set or a (texts, labels) pair; by default the run's test data.
            ways: the classes in an episode. This and the next two are by default the config's.
            shots: the examples of each class.
            episodes: how many to average over.
            descriptions: whether the learner is told what the classes mean.
            none_rate: the share of queries that belong to none of their episode's classes.
            seed: decides the episodes. By default it is fixed, so all runs meet the same ones.
            save_episodes: a file to write the episodes to, with their texts.
            episodes_from: such a file, to test on in place of drawing episodes.
            keep: also keep the result in the run's folder, where `metacl report` finds it.
        """
        if not isinstance(corpus, TaskCollection | None):
            corpus = as_corpus(corpus)
        source = None if episodes_from is None else Path(episodes_from)
        request = Request(corpus, ways, shots, episodes, descriptions, none_rate, seed, source)
        test = plan_test(self, request)
        check_test(test, self.learner)
        if save_episodes is not None:
            if not isinstance(test, EpisodeTest):
                raise InputError(BY_ROWS)
            save_test(test, Path(save_episodes), reads=[self.folder, source])
        self.warn_if_unfinished()
        score = take_test(test, self.learner, descriptions)
        result = result_of(self, request, test, score, self._loaded_step)
        if keep:
            self._keep(result)
        return replace(score, result=result)

    def _keep(self, result: Result) -> None:
        name = hashlib.sha256(f"{result.conditions} {result.episodes}".encode()).hexdigest()[:16]
        try:
            write_text(self.folder / RESULTS / f"{name}.json", result.model_dump_json())
        except OSError as error:
            warn(f"the result is not kept for `metacl report`: {error}")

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
            support_texts: the examples.
            support_labels: one label for each example.
            queries: the texts to classify. An empty one gives None.
            descriptions: words for each label, for a learner that uses them; by default the
                labels that are words. With an empty support, they name the classes.
            none_rate: the share of queries that you expect to fit no class; by default as in the
                run's test. Above 0, such a query gives None.
        """
        support, texts = as_support(support_texts, support_labels, descriptions), as_texts(queries)
        warn_of_missing_spans(self, texts)
        rate = none_rate_of(self, none_rate)
        self.warn_if_unfinished()
        with own_random_state(TEST_SEED, next(self.learner.parameters()).device):
            threshold = self._threshold(support, rate) if rate else None
            return predict(self.learner, support, texts, threshold)

    def _threshold(self, support: Corpus, rate: float) -> float:
        """The "none" threshold for a support of this shape. It is slow to find, so it is cached."""
        key = len(support.classes), int(np.median(support.sizes)), rate, bool(support.descriptions)
        if key not in self._thresholds:
            self._thresholds[key] = threshold_episodes(self, *key).best_threshold(self.learner)
        return self._thresholds[key]
