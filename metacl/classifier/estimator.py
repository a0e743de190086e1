"""The scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state
from torch import Tensor

from metacl.classifier.embedding import TEXTS_AT_A_TIME, embed
from metacl.classifier.evaluation import Evaluation
from metacl.classifier.head import blend, calibrate, second_opinions
from metacl.classifier.inputs import (
    as_corpus,
    as_descriptions,
    as_texts,
    class_evidence,
    sorted_classes,
    warn_of_conflicts,
    warn_of_unknown_script,
)
from metacl.classifier.model import MANIFEST, Model, columns_of, join
from metacl.classifier.tuning import PRESETS, tune
from metacl.data import Corpus
from metacl.data.corpus import plain
from metacl.encoders import Encoder, TransformerEncoder
from metacl.encoders.base import warn_of_cut_texts
from metacl.encoders.precision import Precision
from metacl.errors import InputError, unknown, warn
from metacl.storage import reading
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
        precision: `fp32`, `bf16` or `auto`, which is bf16 where the hardware has it. Other x86
            processors fit in fp32, and predict many texts at once in int8.
        device: `auto` is a GPU where there is one.
        random_state: a seed, or whatever else scikit-learn takes for one.

    Attributes:
        classes_: the sorted labels, in the order of `predict_proba`'s columns.
        model_: the encoder, the examples and the calibration.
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
        classes = self.model_.classes
        return np.array(classes, dtype=object if isinstance(classes[0], str) else None)

    def fit(self, X: Any, y: Any, observer: Observer | None = None) -> Self:
        """Learn from texts and their labels. `observer` is called after each window of steps."""
        self._check_settings()
        examples = as_corpus(X, y)
        classes, evidence = self._classes_and_evidence(examples, as_descriptions(self.descriptions))
        corpus, seed = join(examples, evidence), self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        steps = PRESETS[self.preset].steps(len(corpus)) if self.steps is None else self.steps
        device = pick_device(self.device)
        with own_random_state(int(seed), device):
            encoder = self._new_encoder().to(device)
            warn_of_unknown_script(encoder, examples)
            untuned = tuned = embed(encoder, corpus.texts)
            warn_of_cut_texts(encoder)
            if steps:
                with torch.enable_grad():
                    tune(encoder, corpus, untuned, steps, int(seed), observer)
                tuned, encoder.cut_texts = embed(encoder, corpus.texts), 0
        class_ids = columns_of(corpus.labels, classes)
        temperature = calibrate(untuned, tuned, class_ids, range(len(examples)))
        if corpus.sizes.max() == 1:
            warn("with one example of each class, the confidence cannot be calibrated")
        opinions = _opinions(untuned, class_ids, range(len(examples)), classes)
        self.model_ = Model(encoder.eval(), examples, evidence, tuned, temperature, opinions)
        return self

    def add(self, X: Any, y: Any, descriptions: Mapping[Any, str] | None = None) -> Self:
        """Add examples, of known classes or of new ones, without training the encoder again."""
        check_is_fitted(self)
        old, new = self.model_, as_corpus(X, y)
        examples, described = join(old.examples, new), as_descriptions(self.descriptions)
        described |= as_descriptions(descriptions)
        classes, evidence = self._classes_and_evidence(examples, described)
        known = len(old.examples)
        fresh = embed(old.encoder, new.texts + evidence.texts)
        warn_of_cut_texts(old.encoder)
        embeddings = torch.cat([old.embeddings[:known], fresh])
        class_ids = columns_of(examples.labels + evidence.labels, classes)
        # The encoder has not seen the new rows, so they need no untuned embeddings to be judged.
        rows = range(known, len(examples))
        opinions = old.opinions + _opinions(embeddings, class_ids, rows, classes)
        on_new_rows = calibrate(embeddings, embeddings, class_ids, rows)
        temperature = blend((old.temperature, on_new_rows), (known, len(rows)))
        self.descriptions = described or None
        self.model_ = Model(old.encoder, examples, evidence, embeddings, temperature, opinions)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """[N, C] calibrated probabilities, in the order of `classes_`."""
        rows = [self.model_.probabilities(part).numpy() for part in self._embeddings(X)]
        return np.concatenate([np.empty((0, len(self.model_.classes))), *rows])

    def predict(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """[N] labels; None, for "none of these", where the confidence is below `threshold`."""
        best = [ranking[0] for ranking in self.top_k(X, 1)]
        labels = [label if chance >= (threshold or 0) else None for label, chance in best]
        return np.array(labels, dtype=self.classes_.dtype if threshold is None else object)

    def top_k(self, X: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        return [row for part in self._embeddings(X) for row in self.model_.ranking(part, k)]

    def explain(self, X: Any, count: int = 3) -> list[list[tuple[str, Any, float]]]:
        """For each text, the nearest training examples as (text, label, cosine)."""
        return [row for part in self._embeddings(X) for row in self.model_.nearest(part, count)]

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Accuracy, macro-F1, calibration, each class's figures and the most confused pairs."""
        corpus = as_corpus(X, y)
        if not corpus:
            raise InputError("there are no labelled texts to evaluate on")
        best = [ranking[0] for ranking in self.top_k(corpus.texts, 1)]
        truths = self.model_.own_labels(corpus.labels)
        if unseen := sorted(set(truths) - set(self.model_.classes), key=str):
            warn(f"the model has no class {unseen[0]!r}; such rows count as errors")
        return Evaluation.of(truths, *zip(*best, strict=True))

    def save(self, folder: str | Path) -> None:
        """Write a self-contained folder. An earlier model there is replaced."""
        check_is_fitted(self)
        described = list(as_descriptions(self.descriptions).items())
        given = self.get_params() | {"descriptions": described}
        settings = {name: str(v) if isinstance(v, Path) else plain(v) for name, v in given.items()}
        if not isinstance(settings["random_state"], int):
            settings["random_state"] = None
        self.model_.save(Path(folder), settings)

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        """Open a saved model. This runs none of the folder's code and needs no network."""
        model, settings = Model.load(Path(folder), pick_device(device))
        with reading(Path(folder) / MANIFEST):
            descriptions = dict(settings["descriptions"]) or None
            classifier = cls(**settings).set_params(descriptions=descriptions, device=device)
        classifier.model_ = model
        return classifier

    def _embeddings(self, X: Any) -> Iterator[Tensor]:
        """[n, D] for successive parts of the texts. An empty one is zero, favouring no class."""
        check_is_fitted(self)
        texts = as_texts(X)
        has_text = torch.tensor([bool(text.strip()) for text in texts], dtype=torch.bool)
        if not has_text.all():
            warn(f"{int((~has_text).sum())} text(s) are empty; every class is as likely for them")
        for start in range(0, len(texts), TEXTS_AT_A_TIME):
            part = slice(start, start + TEXTS_AT_A_TIME)
            yield self.model_.embed(texts[part]) * has_text[part, None]
        warn_of_cut_texts(self.model_.encoder)

    def _check_settings(self) -> None:
        for name, known in {"preset": PRESETS, "precision": get_args(Precision)}.items():
            if getattr(self, name) not in known:
                raise unknown(name, getattr(self, name), known)
        for name, least in {"steps": 0, "max_length": 8}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")

    def _classes_and_evidence(
        self, examples: Corpus, descriptions: Mapping[Any, str]
    ) -> tuple[list[Any], Corpus]:
        classes = sorted_classes(examples)
        for label in descriptions.keys() - set(classes):
            warn(f"there is a description of {label!r}, which has no examples; it is unused")
        warn_of_conflicts(examples)
        return classes, class_evidence(classes, self.class_names, descriptions)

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


def _opinions(embeddings: Tensor, class_ids: Tensor, rows: range, classes: list[Any]) -> list[Any]:
    opinions = second_opinions(embeddings, class_ids, rows)
    return [each and [classes[each.class_id], *each[1:]] for each in opinions]
