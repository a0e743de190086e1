"""The scikit-learn estimator."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from metacl.classifier.embedding import TorchEmbedder, embed
from metacl.classifier.head import build_predictor
from metacl.classifier.inputs import (
    as_descriptions,
    as_sourced_corpus,
    class_evidence,
    sorted_classes,
    warn_of_conflicts,
    warn_of_unknown_script,
)
from metacl.classifier.model import Model, join
from metacl.classifier.tuning import PRESETS, tune
from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.data.tables import warn_of_similar_labels
from metacl.encoders import Encoder, TransformerEncoder
from metacl.encoders.precision import Precision
from metacl.errors import InputError, unknown, warn
from metacl.prediction import Evaluation, Examples, LabelSpace, Predictor
from metacl.prediction.places import editing
from metacl.prediction.predictor import warn_of_cut_texts
from metacl.prediction.unreadable import UnreadableTexts
from metacl.storage import reading
from metacl.text import Source
from metacl.training.devices import own_random_state, pick_device
from metacl.training.loop import Observer
from metacl.training.run import Run


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Fine-tunes a sentence encoder on a few examples a class, and predicts by prototypes.

    Args:
        encoder: a Hugging Face name or a folder; by default the preset's.
        preset: `instant` trains nothing, `fast` takes up to a minute, and `best` takes a larger
            encoder and more steps.
        from_run: a meta-trained run, whose encoder to start from.
        class_names: count the labels that are words as examples of their classes.
        descriptions: {label: words}, which count as examples too.
        steps: the updates, in place of the preset's.
        prompt: text to put before each input, in place of the encoder's own.
        max_length: the most tokens kept of a text; by default the encoder's limit.
        precision: `fp32`, `bf16` or `auto`, which is bf16 where the hardware has it.
        device: `auto` is a GPU where there is one.
        random_state: a seed, or whatever else scikit-learn takes for one.

    Attributes:
        classes_: the sorted labels, in the order of `predict_proba`'s columns.
        predictor_: the fitted `Predictor`, which threads can share.
    """

    def __init__(
        self,
        encoder: str | Path | None = None,
        *,
        preset: str = "fast",
        from_run: str | Path | None = None,
        class_names: bool = True,
        descriptions: Mapping[Any, str] | None = None,
        steps: int | None = None,
        prompt: str | None = None,
        max_length: int | None = None,
        precision: Precision = "auto",
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.encoder = encoder
        self.preset = preset
        self.from_run = from_run
        self.class_names = class_names
        self.descriptions = descriptions
        self.steps = steps
        self.prompt = prompt
        self.max_length = max_length
        self.precision = precision
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    @property
    def classes_(self) -> np.ndarray:
        classes = self.predictor_.classes
        return np.array(classes, dtype=object if isinstance(classes[0], str) else None)

    @property
    def model_(self) -> Model:
        """The predictor as release 0.1 showed it."""
        return Model(self.predictor_)

    def fit(
        self,
        X: Any,
        y: Any,
        observer: Observer | None = None,
        sources: Sequence[Source | None] | None = None,
    ) -> Self:
        """Learn from texts and their labels.

        Args:
            observer: called after each window of steps.
            sources: where each row was read, which the model keeps beside it.
        """
        self._check_settings()
        examples, sources = as_sourced_corpus(X, y, sources)
        warn_of_similar_labels(examples.classes)
        label_space, evidence = self._labels(examples, as_descriptions(self.descriptions))
        corpus, seed = join(examples, evidence), self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        steps = PRESETS[self.preset].steps(len(corpus)) if self.steps is None else self.steps
        device = pick_device(self.device)
        with own_random_state(int(seed), device):
            encoder = self._new_encoder().to(device)
            warn_of_unknown_script(encoder, examples)
            untuned = embed(encoder, corpus.texts) if steps else None
            if untuned is not None:
                with torch.enable_grad():
                    tune(encoder, corpus, untuned, steps, int(seed), observer)
        embedder = TorchEmbedder(encoder)
        embeddings, was_cut = embedder.embed(corpus.texts)
        warn_of_cut_texts(int(was_cut.sum()), embedder)
        UnreadableTexts(embedder).count(examples.texts).warn()
        if corpus.sizes.max() == 1:
            warn("with one example of each class, the confidence cannot be calibrated")
        predictor = build_predictor(
            embedder,
            label_space,
            Examples.of(examples.texts, examples.labels, embeddings[: len(examples)], sources),
            Examples.of(evidence.texts, evidence.labels, embeddings[len(examples) :]),
            untuned=None if untuned is None else untuned.numpy(),
        )
        needs_spans = bool(encoder.settings.get("relations")) and examples.has_spans
        self.predictor_ = replace(predictor, needs_spans=needs_spans, settings=self._settings())
        return self

    def add(
        self,
        X: Any,
        y: Any,
        descriptions: Mapping[Any, str] | None = None,
        sources: Sequence[Source | None] | None = None,
    ) -> Self:
        """Add examples, of known classes or of new ones, without training the encoder again."""
        old = self._fitted()
        if not isinstance(old.embedder, TorchEmbedder):
            raise InputError(
                "this model is exported or distilled; add to the one that it came from"
            )
        known = old.require_examples("adding")
        new, sources = as_sourced_corpus(X, y, sources)
        warn_of_similar_labels(new.classes, known=old.classes)
        described = {**old.label_space.descriptions, **as_descriptions(descriptions)}
        everything = join(Corpus(known.texts, known.labels), new)
        label_space, evidence = self._labels(everything, described)
        embeddings, was_cut = old.embedder.embed(new.texts + evidence.texts)
        warn_of_cut_texts(int(was_cut.sum()), old.embedder)
        UnreadableTexts(old.embedder).count(new.texts).warn()
        predictor = build_predictor(
            old.embedder,
            label_space,
            known.extended(Examples.of(new.texts, new.labels, embeddings[: len(new)], sources)),
            Examples.of(evidence.texts, evidence.labels, embeddings[len(new) :]),
            earlier=old,
        )
        settings = {**old.settings, "descriptions": list(described.items())}
        self.predictor_ = replace(
            predictor, needs_spans=old.needs_spans, settings=settings, text_columns=old.text_columns
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """[N, C] calibrated probabilities, in the order of `classes_`."""
        return self._fitted().predict_proba(X)

    def predict(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """[N] labels; None for an empty text, or where the confidence is below `threshold`."""
        labels = self._fitted().predict(X, threshold)
        may_hold_none = threshold is not None or None in labels
        return np.array(labels, dtype=object if may_hold_none else self.classes_.dtype)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A text that gets no label counts as an error."""
        right = self.predict(X) == np.asarray(y, dtype=object).ravel()
        return float(np.average(right, weights=sample_weight))

    def top_k(self, X: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        return self._fitted().top_k(X, k)

    def explain(self, X: Any, count: int = 3) -> list[list[tuple[str, Any, float]]]:
        """For each text, the nearest training examples as (text, label, cosine)."""
        return self._fitted().explain(X, count)

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Accuracy, macro-F1, calibration, each class's figures and the most confused pairs."""
        return self._fitted().evaluate(X, y)

    def save(self, folder: str | Path, texts: bool = True) -> None:
        """Write a self-contained model. An earlier model there is replaced.

        Args:
            folder: a folder, a file that ends in `.zip`, or `hf://OWNER/NAME`.
            texts: whether the training texts go with it. Without them it can only predict.
        """
        self._fitted().save(folder, texts)

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        """Open a model from wherever `save` can write it. This runs none of the model's code."""
        predictor = Predictor.load(folder, device)
        with reading(Path(folder)):
            descriptions = dict(predictor.label_space.descriptions) or None
            classifier = cls(**predictor.settings)
        classifier.set_params(descriptions=descriptions, device=device).predictor_ = predictor
        return classifier

    @classmethod
    @contextmanager
    def editing(cls, folder: str | Path, device: str = "auto") -> Iterator[Self]:
        """Open a model, and save it in place after the block. Other editors wait their turn."""
        with editing(folder):
            classifier = cls.load(folder, device)
            yield classifier
            classifier.save(folder)

    def _fitted(self) -> Predictor:
        check_is_fitted(self)
        return self.predictor_

    def _settings(self) -> dict[str, Any]:
        """The parameters as JSON values."""
        described = list(as_descriptions(self.descriptions).items())
        given = self.get_params() | {"descriptions": described}
        settings = {name: str(v) if isinstance(v, Path) else plain(v) for name, v in given.items()}
        if not isinstance(settings["random_state"], int):
            settings["random_state"] = None
        return settings

    def _check_settings(self) -> None:
        for name, known in {"preset": PRESETS, "precision": get_args(Precision)}.items():
            if getattr(self, name) not in known:
                raise unknown(name, getattr(self, name), known)
        for name, least in {"steps": 0, "max_length": 8}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
        for name, value in {"device": self.device, "prompt": self.prompt or ""}.items():
            if not isinstance(value, str):
                raise InputError(f"{name} must be a string, not {value!r}")

    def _labels(
        self, examples: Corpus, descriptions: Mapping[Any, str]
    ) -> tuple[LabelSpace, Corpus]:
        """The label space, and its names and descriptions as further examples."""
        classes = sorted_classes(examples)
        for label in descriptions.keys() - set(classes):
            warn(f"there is a description of {label!r}, which has no examples; it is unused")
        warn_of_conflicts(examples)
        evidence = class_evidence(classes, self.class_names, descriptions)
        return LabelSpace(tuple(classes), descriptions), evidence

    def _new_encoder(self) -> Encoder:
        given = {"prompt": self.prompt, "max_length": self.max_length}
        settings: dict[str, Any] = {name: v for name, v in given.items() if v is not None}
        # The model's own dropout costs time on a CPU, and adds nothing to dropping words.
        settings |= {"dropout": 0.0, "precision": self.precision}
        if self.from_run is None:
            return TransformerEncoder(self.encoder or PRESETS[self.preset].encoder, **settings)
        if self.encoder:
            raise InputError("give an encoder or a run to start from, not both")
        return Run(self.from_run).trained_encoder(**settings)
