"""The scikit-learn estimator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from metacl.classifier import editing as changes
from metacl.classifier.fitting import fit_predictor
from metacl.classifier.folds import cross_validate
from metacl.classifier.inputs import as_classes, as_descriptions
from metacl.classifier.model import Model
from metacl.classifier.presets import new_encoder, steps_for
from metacl.classifier.settings import as_json, check_settings
from metacl.classifier.start import Start
from metacl.classifier.task import FitTask
from metacl.data.corpus import plain
from metacl.encoders import Encoder
from metacl.encoders.devices import own_random_state, pick_device
from metacl.encoders.precision import Precision
from metacl.errors import InputError
from metacl.prediction import Evaluation, Predictor
from metacl.prediction.distilled import TableEmbedder
from metacl.prediction.inputs import from_indicators, is_indicator_matrix, labelled_only
from metacl.prediction.language import foreign_language_of_file
from metacl.storage import reading
from metacl.store import editing
from metacl.text import Source
from metacl.training.loop import Observer
from metacl.training.observers import progress_bar

# This setting of a predictor holds the columns' labels, if `fit` was given an indicator matrix.
# `predict` then gives a matrix too.
_MATRIX = "matrix_columns"


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Classifies texts from a few examples of each class, starting from meta-learned weights.

    Args:
        encoder: a Hugging Face name or a folder, in place of the preset's encoders. Without one,
            texts that are not in English get a multilingual encoder.
        preset: `instant` trains nothing, `fast` takes up to a minute, and `best` takes larger
            encoders and more steps.
        start: the meta-learned weights to begin from: `general`, `plain` for nothing meta-learned,
            or a file from `metacl make-start`. The default is `general`, with no warning if its
            adapter is for another encoder.
        head: `blend`, or `prototypes` for release 0.1's recipe, with one encoder and no start.
        from_run: a meta-trained run, whose encoder to start from.
        classes: labels, or {label: description}, that need no example. They also name the columns
            of an indicator matrix.
        class_names: count the labels that are words as examples of their classes.
        descriptions: {label: words}, which count as examples too.
        allow_none: the answer may be None, for "no class fits". A label of None is then an
            example of that.
        none_label: another label for such examples. It implies `allow_none`.
        multi_label: a text has any number of labels, as a list or a row of an indicator matrix.
        class_shares: the class priors: `equal`, `training` for the shares among the labelled rows,
            or `unlabelled` to estimate them from the unlabelled texts.
        adapt: use the rows that have no label as unlabelled texts, and do not leave them out.
        steps: the number of fine-tuning steps, in place of the preset's.
        prompt: text to put before each input, in place of the encoder's own.
        max_length: the most tokens that the encoder reads at once; by default its own limit.
        max_chunks: the most chunks that a longer text is split into; by default 16, or 1 with the
            `prototypes` head.
        precision: `fp32`, `bf16` or `auto`, which is bf16 where the hardware has it.
        device: `auto` is a GPU where there is one.
        random_state: a seed, or whatever else scikit-learn takes for one.

    Attributes:
        classes_: the sorted labels, in the order of `predict_proba`'s columns. With `allow_none`,
            the last is None. With `multi_label`, they keep the order of `classes` or of the
            indicator matrix's columns.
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
        classes: Iterable[Any] | Mapping[Any, str] | None = None,
        class_names: bool = True,
        descriptions: Mapping[Any, str] | None = None,
        allow_none: bool = False,
        none_label: Any = None,
        multi_label: bool = False,
        class_shares: str = "equal",
        adapt: bool = True,
        steps: int | None = None,
        prompt: str | None = None,
        max_length: int | None = None,
        max_chunks: int | None = None,
        precision: Precision = "auto",
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.encoder = encoder
        self.preset = preset
        self.start = start
        self.head = head
        self.from_run = from_run
        self.classes = classes
        self.class_names = class_names
        self.descriptions = descriptions
        self.allow_none = allow_none
        self.none_label = none_label
        self.multi_label = multi_label
        self.class_shares = class_shares
        self.adapt = adapt
        self.steps = steps
        self.prompt = prompt
        self.max_length = max_length
        self.max_chunks = max_chunks
        self.precision = precision
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = bool(self.multi_label)
        return tags

    @property
    def classes_(self) -> np.ndarray:
        classes = self._columns()
        are_numbers = not isinstance(classes[0], str) and None not in classes
        return np.array(classes, dtype=None if are_numbers else object)

    @property
    def model_(self) -> Model:
        """The predictor behind the interface of release 0.1."""
        return Model(self.predictor_)

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        observer: Observer | None = None,
        sources: Sequence[Source | None] | None = None,
        *,
        sample_weight: Any = None,
        unlabelled: Any = None,
        progress: bool = False,
    ) -> Self:
        """Learn from texts and their labels. With `classes`, the labels or both can be left out.

        Args:
            observer: called after each window of steps.
            sources: where each row was read, which the model keeps beside it.
            sample_weight: how much each row counts. A class whose rows weigh more is likelier.
            unlabelled: more texts of the kind to be classified, to adapt the model to.
            progress: show a bar, in a terminal or a notebook.
        """
        check_settings(self.get_params())
        task = FitTask.of(self.get_params(), X, y, sources, sample_weight, unlabelled)
        with progress_bar(progress, observer) as watching:
            predictor = self._trained(task, watching)
        is_matrix = self.multi_label and is_indicator_matrix(y)
        columns = getattr(y, "columns", as_classes(self.classes)) if is_matrix else None
        self.predictor_ = _with_matrix_columns(predictor, columns)
        return self

    def refit(self, observer: Observer | None = None) -> Self:
        """Fit anew on the model's own rows, with the present parameters. Row ids are kept.

        The classes, their descriptions and `multi_label` stay the model's own.
        """
        check_settings(self.get_params())
        old = self._fitted()
        task = FitTask.held_by(old, "fitting again", self.class_names)
        if self.allow_none and not task.label_space.multi_label:
            task = replace(task, label_space=replace(task.label_space, allow_none=True))
        new = _with_matrix_columns(self._trained(task, observer), self._matrix_columns)
        self.predictor_ = changes.with_own_classes(replace(new, text_columns=old.text_columns))
        return self

    def add(
        self,
        X: Any,
        y: Any,
        descriptions: Mapping[Any, str] | None = None,
        sources: Sequence[Source | None] | None = None,
    ) -> Self:
        """Add examples, of known classes or of new ones, without training the encoder again.

        A text that the model holds already gets the new label, with a warning that says so.
        """
        self.predictor_ = changes.added(
            self._fitted(), X, y, as_descriptions(descriptions), sources
        )
        return self

    def edit(
        self,
        *,
        rename: Mapping[Any, Any] | None = None,
        merge: Iterable[Sequence[Any]] = (),
        remove: Iterable[Any] = (),
        relabel: Mapping[str | int, Any] | None = None,
        remove_examples: Iterable[str | int] = (),
    ) -> Self:
        """Change classes and examples, in the order of the arguments, without training again.

        Args:
            rename: {old: new} names of classes.
            merge: groups of classes. Each group becomes its first class.
            remove: classes, which go with their examples.
            relabel: {example: label}, where an example is its text or its row id.
            remove_examples: texts or row ids.
        """
        self.predictor_ = changes.edited(
            self._fitted(), rename or {}, merge, remove, relabel or {}, remove_examples
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """[N, C] calibrated probabilities, in the order of `classes_`."""
        predictor = self._fitted()
        return predictor.predict_proba(X)[:, predictor.label_space.columns(self._columns())]

    def predict(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """[N] labels; None where no class fits, a text is empty or confidence is below `threshold`.

        With `multi_label`, each label is a list. After a fit on an indicator matrix, the result is
        an indicator matrix [N, C].
        """
        labels, space = self._fitted().predict(X, threshold), self.predictor_.label_space
        if self._matrix_columns is not None:
            return space.indicators(labels)[:, space.columns(self._columns())].astype(np.int64)
        are_plain = threshold is None and None not in labels and not space.multi_label
        return np.fromiter(labels, self.classes_.dtype if are_plain else object, len(labels))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. With several labels, a row is right only if all of them are."""
        answers, space = self._fitted().predict(X), self.predictor_.label_space
        # Every row is scored, so that an empty text counts as an error.
        _, labels, rows = labelled_only(["text"] * len(answers), self._named(y), **space.meaning)
        right = np.zeros(len(answers))
        for row, label in zip(rows, labels, strict=True):
            right[row] = (
                set(answers[row]) == set(label) if space.multi_label else answers[row] == label
            )
        return float(np.average(right, weights=sample_weight))

    def top_k(self, X: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        return self._fitted().top_k(X, k)

    def explain(self, X: Any, count: int = 3) -> list[list[tuple[str, Any, float]]]:
        """For each text, the nearest training examples as (text, label, cosine)."""
        return self._fitted().explain(X, count)

    def evaluate(self, X: Any, y: Any, none_label: Any = None) -> Evaluation:
        """Accuracy, F1, calibration, each class's figures and the worst errors."""
        return self._fitted().evaluate(X, self._named(y), none_label)

    def cross_validate(self, folds: int = 5) -> Evaluation:
        """Evaluate without a test file, by k-fold cross-validation on the model's own rows."""
        check_settings(self.get_params())
        if isinstance(self._fitted().embedder, TableEmbedder):
            raise InputError("folds would judge a distilled model's teacher; give a test file")
        task = FitTask.held_by(self._fitted(), "cross-validation", self.class_names)
        return cross_validate(task, folds, self._trained)

    def save(self, folder: str | Path, texts: bool | None = None) -> None:
        """Write a self-contained model. An earlier model there is replaced.

        Args:
            folder: a folder, a file that ends in `.zip`, or `hf://OWNER/NAME`.
            texts: whether the training texts go with it. By default they do, except to the hub.
                Without them it can only predict.
        """
        self._fitted().save(folder, texts)

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        """Open a model from wherever `save` can write it. This runs none of the model's code."""
        predictor = Predictor.load(folder, device)
        with reading(Path(folder)):
            descriptions = dict(predictor.label_space.descriptions) or None
            classifier = cls(**{k: v for k, v in predictor.settings.items() if k != _MATRIX})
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

    @property
    def _matrix_columns(self) -> list[Any] | None:
        return self.predictor_.settings.get(_MATRIX)

    def _columns(self) -> list[Any]:
        """The outcomes, in the order in which the user gave them for several labels a row."""
        space = self.predictor_.label_space
        if space.multi_label:
            given = self._matrix_columns or list(as_classes(self.classes))
            if set(given) == set(space.classes):
                return given
        return list(space.outcomes)

    def _named(self, y: Any) -> Any:
        """An indicator matrix as each row's labels. Any other form is left as it is."""
        if self._fitted().label_space.multi_label and is_indicator_matrix(y):
            return list(map(tuple, from_indicators(y, self._columns())))
        return y

    def _trained(self, task: FitTask, observer: Observer | None = None) -> Predictor:
        seed, device = self.random_state, pick_device(self.device)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        settings = as_json(self.get_params())
        start = Start.open(self.start or "general") if self.head == "blend" else None
        with own_random_state(int(seed), device):
            encoder = self._new_encoder(foreign_language_of_file(task.texts)).to(device)
            steps = steps_for(settings, len(task.tuning_rows(bool(start))))
            return fit_predictor(encoder, start, task, settings, steps, int(seed), observer)

    def _new_encoder(self, foreign_language: str | None) -> Encoder:
        return new_encoder(self.get_params(), foreign_language)


def _with_matrix_columns(predictor: Predictor, columns: Iterable[Any] | None) -> Predictor:
    if columns is None:
        return predictor
    return replace(predictor, settings={**predictor.settings, _MATRIX: list(map(plain, columns))})
