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

from metacl.classifier.embedding import TorchEmbedder, embed, remembering
from metacl.classifier.evidence import class_evidence, embed_evidence, embed_rows
from metacl.classifier.head import build_predictor
from metacl.classifier.inputs import (
    as_descriptions,
    as_sourced_corpus,
    sorted_classes,
    warn_of_conflicts,
    warn_of_unknown_script,
)
from metacl.classifier.model import Model, join
from metacl.classifier.start import Start
from metacl.classifier.tuning import FEWEST_ROWS_TO_TUNE, PRESETS, tune
from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.data.tables import warn_of_similar_labels
from metacl.encoders import Encoder, TransformerEncoder
from metacl.encoders.joined import JoinedEncoder, members_of
from metacl.encoders.precision import Precision
from metacl.errors import InputError, unknown, warn
from metacl.prediction import BlendHead, Evaluation, Examples, LabelSpace, Predictor
from metacl.prediction.places import editing
from metacl.storage import reading
from metacl.text import Source
from metacl.training.devices import own_random_state, pick_device
from metacl.training.loop import Observer
from metacl.training.run import Run

HEADS = ("blend", "prototypes")


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Classifies texts from a few examples a class, beginning from a meta-learned start.

    Args:
        encoder: a Hugging Face name or a folder, in place of the preset's encoders.
        preset: `instant` trains nothing, `fast` takes up to a minute, and `best` takes larger
            encoders and more steps.
        start: `general`, `plain` for nothing meta-learned, or a file from `metacl make-start`.
            The default is `general`, with no warning if its adapter is for another encoder.
        head: `blend`, or `prototypes` for release 0.1's recipe, with one encoder and no start.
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
        start: str | Path | None = None,
        head: str = "blend",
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
        self.start = start
        self.head = head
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
        start = Start.open(self.start or "general") if self.head == "blend" else None
        described = as_descriptions(self.descriptions)
        label_space, evidence = self._labels(examples, described, blends=bool(start))
        corpus, seed = join(examples, evidence), self.random_state
        if start:
            corpus = Corpus(*zip(*dict.fromkeys(corpus), strict=True))
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        steps, device = self._steps(len(corpus)), pick_device(self.device)
        with own_random_state(int(seed), device):
            encoder = self._new_encoder().to(device)
            if start:
                start.adapt(members_of(encoder), expected=self.start is not None)
            warn_of_unknown_script(encoder, examples)
            tuned, untuned = members_of(encoder)[0], None
            if steps:
                stock = remembering(lambda texts: embed(tuned, texts).numpy(), tuned.size)
                names = embed_evidence(stock, evidence, described, bool(start))
                untuned = np.concatenate([stock(examples.texts), names])
                bank = torch.from_numpy(stock(corpus.texts))
                with torch.enable_grad():
                    tune(tuned, corpus, bank, steps, int(seed), observer)
        embedder = TorchEmbedder(encoder)
        rows, names = embed_rows(embedder, examples, evidence, described, bool(start))
        if untuned is not None and tuned is not encoder:
            # The other members have not changed, so they need not embed the texts twice.
            others = np.concatenate([rows, names])[:, tuned.size :]
            untuned = np.hstack([untuned / len(members_of(encoder)) ** 0.5, others])
        if corpus.sizes.max() == 1 and not start:
            warn("with one example of each class, the confidence cannot be calibrated")
        predictor = build_predictor(
            embedder,
            label_space,
            Examples.of(examples.texts, examples.labels, rows, sources),
            Examples.of(evidence.texts, evidence.labels, names),
            untuned,
            gate=start and start.gate,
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
        blends = isinstance(old.head, BlendHead)
        label_space, evidence = self._labels(everything, described, blends)
        rows, names = embed_rows(old.embedder, new, evidence, described, blends)
        predictor = build_predictor(
            old.embedder,
            label_space,
            known.extended(Examples.of(new.texts, new.labels, rows, sources)),
            Examples.of(evidence.texts, evidence.labels, names),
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
        choices = {"preset": PRESETS, "head": HEADS, "precision": get_args(Precision)}
        for name, known in choices.items():
            if getattr(self, name) not in known:
                raise unknown(name, getattr(self, name), known)
        for name, least in {"steps": 0, "max_length": 8}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
        for name, value in {"device": self.device, "prompt": self.prompt or ""}.items():
            if not isinstance(value, str):
                raise InputError(f"{name} must be a string, not {value!r}")
        if not isinstance(self.start, str | Path | None):
            raise InputError(f"start must be general, plain or a file, not {self.start!r}")
        if self.head == "prototypes" and self.start not in (None, "plain"):
            raise InputError("the prototypes head takes no start")

    def _steps(self, rows: int) -> int:
        if self.steps is not None:
            return self.steps
        if self._joins_encoders and rows < FEWEST_ROWS_TO_TUNE:
            return 0
        return PRESETS[self.preset].steps(rows)

    @property
    def _joins_encoders(self) -> bool:
        return self.head == "blend" and not self.encoder and self.from_run is None

    def _labels(
        self, examples: Corpus, descriptions: Mapping[Any, str], blends: bool
    ) -> tuple[LabelSpace, Corpus]:
        """The label space, and its names and descriptions as further examples."""
        classes = sorted_classes(examples)
        for label in descriptions.keys() - set(classes):
            warn(f"there is a description of {label!r}, which has no examples; it is unused")
        warn_of_conflicts(examples)
        evidence = class_evidence(classes, self.class_names, descriptions, not blends)
        return LabelSpace(tuple(classes), descriptions), evidence

    def _new_encoder(self) -> Encoder:
        given = {"prompt": self.prompt, "max_length": self.max_length}
        settings: dict[str, Any] = {name: v for name, v in given.items() if v is not None}
        # The model's own dropout costs time on a CPU, and adds nothing to dropping words.
        settings |= {"dropout": 0.0, "precision": self.precision}
        if self.from_run is not None:
            if self.encoder:
                raise InputError("give an encoder or a run to start from, not both")
            return Run(self.from_run).trained_encoder(**settings)
        preset = PRESETS[self.preset]
        first = TransformerEncoder(self.encoder or preset.encoder, **settings)
        if not self._joins_encoders:
            return first
        settings["max_length"] = first.max_length
        second, *others = (TransformerEncoder(name, **settings) for name in preset.companions)
        # Two thirds of the way up, a layer knows most about a text's style.
        inner_layer = 2 * second.network.config.num_hidden_layers // 3
        second = TransformerEncoder(second.source, inner_layer=inner_layer, **settings)
        return JoinedEncoder([first, second, *others])
