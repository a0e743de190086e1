"""The scikit-learn estimator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_random_state

from metacl.classifier import editing as changes
from metacl.classifier.embedding import embed
from metacl.classifier.fitting import fit_head
from metacl.classifier.folds import cross_validate
from metacl.classifier.inputs.given_classes import (
    are_encoded,
    as_descriptions,
    given_label_space,
    numbered,
    stands_among_classes,
)
from metacl.classifier.inputs.task import FitTask
from metacl.classifier.presets import new_encoder, spelled_out
from metacl.classifier.recipes import recipe_for
from metacl.classifier.settings import check_starting_points, checked_settings
from metacl.classifier.start import Start
from metacl.encoders import Encoder
from metacl.encoders.devices import own_random_state, pick_device
from metacl.encoders.precision import Precision
from metacl.errors import InputError
from metacl.labels import NONE_OF_THESE, NOT_LABELLED, LabelSpace, TextRow
from metacl.labels.values import (
    as_labels,
    as_rows,
    as_texts,
    is_indicator_matrix,
    labelled_only,
    matrix_columns,
)
from metacl.numerics import log_odds
from metacl.prediction import Evaluation, Examples, Predictor
from metacl.prediction.embedders.distilled import TableEmbedder
from metacl.reading.language import foreign_language_of_file
from metacl.storage import reading
from metacl.store import editing
from metacl.text import Source
from metacl.training.loop import Observer
from metacl.training.observers import progress_bar

# With these settings of a predictor, `predict` answers in the form of the labels that `fit` was
# given: as an indicator matrix, or with `none_label` in place of None.
_MATRIX, _NONE_LABEL = _ANSWER_FORMS = "answers_as_matrix", "answers_with_none_label"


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
        head: `blend`; `prototypes`, which is short for the preset's first encoder alone and one
            chunk; or the kind of a head given to `register_head`.
        from_run: a meta-trained run, whose encoder to start from.
        classes: labels, or {label: description}, that need no example. They also name the columns
            of an indicator matrix.
        class_names: count the labels that are words as examples of their classes.
        descriptions: {label: words}, which count as examples too.
        allow_none: the answer may be None, for "no class fits". A label of None is then an
            example of that.
        none_label: another label for such examples, which `predict` then gives in place of None.
            It implies `allow_none`.
        none_share: the share of texts that fit no class. It implies `allow_none`. By default it is
            estimated from the unlabelled texts, or else taken to be a tenth.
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
        classes_: the sorted labels, in the order of `predict_proba`'s columns. With `allow_none`
            and no `none_label`, the last is None. With `multi_label`, they keep the order of
            `classes` or of the indicator matrix's columns.
        predictor_: the fitted `Predictor`, which threads can share.
    """

    predictor_: Predictor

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
        none_share: float | None = None,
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
        self.none_share = none_share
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
        classes = list(self._outcomes().values())
        are_numbers = not isinstance(classes[0], str) and None not in classes
        return np.array(classes, dtype=None if are_numbers else object)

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
        space, is_matrix = given_label_space(self.get_params()), is_indicator_matrix(y)
        if y is None and not space.classes:
            raise InputError("give the texts' labels, or name the classes")
        if is_matrix:
            space = replace(space, classes=tuple(matrix_columns(y, space)))
        elif are_encoded(y):
            space = numbered(space, len(np.unique(y)), self.class_names)
        rows = as_rows(space, [] if X is None else X, y, sources, sample_weight)
        others = as_texts([] if unlabelled is None else unlabelled)
        with progress_bar(progress, observer) as watching:
            self.fit_rows(rows, watching, others, space)
        settings = {**self.predictor_.settings, _MATRIX: is_matrix, _NONE_LABEL: True}
        self.predictor_ = replace(self.predictor_, settings=settings)
        return self

    def fit_rows(
        self,
        rows: Sequence[TextRow],
        observer: Observer | None = None,
        unlabelled: Sequence[str] = (),
        label_space: LabelSpace | None = None,
    ) -> Self:
        """`fit`, for rows that are parsed already. By default the parameters give the classes."""
        space = label_space or given_label_space(self.get_params())
        adapts = recipe_for(space, self.head).adapts
        if not adapts and (unlabelled or self.class_shares != "equal"):
            raise InputError(
                "unlabelled texts and class shares need the default head, and one label a row"
            )
        task = FitTask.from_rows(space, rows, unlabelled, self.class_names, adapts and self.adapt)
        if self.class_shares == "unlabelled" and not task.unlabelled:
            raise InputError("estimating class shares needs unlabelled texts; give --unlabelled")
        self.predictor_ = self._trained(task, observer)
        return self

    def refit(
        self,
        observer: Observer | None = None,
        rows: Sequence[TextRow] | None = None,
        label_space: LabelSpace | None = None,
    ) -> Self:
        """Fit anew on the model's own rows, with the present parameters. Row ids are kept.

        Args:
            rows: labelled rows to take the place of the model's. One that has no id gets a new one.
            label_space: to take the place of the model's classes, descriptions and label rules.
        """
        old = self._fitted()
        self._check_starting_points("fitting it again")
        held = FitTask.held_by(old, "fitting again", self.class_names)
        space, examples = label_space or held.label_space, held.examples
        if (self.allow_none or self.none_share) and not space.accepts_none:
            space = replace(space, allow_none=True)
        if rows is not None:
            examples = Examples.from_rows(rows, examples.next_id)
        unlabelled = held.unlabelled if recipe_for(space, self.head).adapts else ()
        new = self._trained(FitTask.of(space, examples, unlabelled, self.class_names), observer)
        changes.warn_of_lost_threshold(old)
        settings = {**old.settings, **new.settings}
        self.predictor_ = replace(new, text_columns=old.text_columns, settings=settings)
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
        return self.add_rows(as_rows(self._fitted().label_space, X, y, sources), descriptions)

    def add_rows(
        self, rows: Sequence[TextRow], descriptions: Mapping[Any, str] | None = None
    ) -> Self:
        """`add`, for rows that are parsed already."""
        described = as_descriptions(descriptions)
        self.predictor_ = changes.added(self._fitted(), labelled_only(rows), described)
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
        return self._fitted().predict_proba(X)[:, self._columns()]

    # With two labels, scikit-learn's scorers would keep only one column of the probabilities.
    @available_if(lambda self: self.multi_label)
    def decision_function(self, X: Any) -> np.ndarray:
        """[N, C] each label's log odds. Only a `multi_label` classifier has this."""
        return log_odds(self.predict_proba(X))

    def predict(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """[N] labels; None where no class fits, a text is empty or confidence is below `threshold`.

        With `multi_label`, each label is a list. After a fit on an indicator matrix, the result is
        an indicator matrix [N, C].
        """
        decisions, space = self._fitted().decide(X, threshold), self.predictor_.label_space
        labels = list(map(space.answer, decisions))
        if self.multi_label and self.predictor_.settings.get(_MATRIX):
            return space.indicators(labels)[:, self._columns()].astype(np.int64)
        if space.allow_none:
            none = self._outcomes()[None]
            pairs = zip(decisions, labels, strict=True)
            labels = [none if decision == NONE_OF_THESE else label for decision, label in pairs]
        are_classes = threshold is None and all(map(np.isscalar, labels))
        return np.fromiter(labels, self.classes_.dtype if are_classes else object, len(labels))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. With several labels, a row is right only if all of them are."""
        decisions = replace(self._fitted(), threshold=0.0).decide(X)
        truths = as_labels(self.predictor_.label_space, y)
        if len(truths) != len(decisions):
            raise InputError(f"there are {len(decisions)} texts but {len(truths)} labels")
        # Every row is scored, so that an empty text counts as an error.
        right = [a == b != NOT_LABELLED for a, b in zip(decisions, truths, strict=True)]
        return float(np.average(right, weights=sample_weight))

    def top_k(self, X: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        return self._fitted().top_k(X, k)

    def explain(self, X: Any, count: int = 3) -> list[list[tuple[str, Any, float]]]:
        """For each text, the nearest training examples as (text, label, cosine)."""
        return self._fitted().explain(X, count)

    def evaluate(self, X: Any, y: Any, none_label: Any = None) -> Evaluation:
        """Accuracy, F1, calibration, each class's figures and the worst errors."""
        return self._fitted().evaluate(X, y, none_label)

    def cross_validate(self, folds: int = 5) -> Evaluation:
        """Evaluate without a test file, by k-fold cross-validation on the model's own rows."""
        if isinstance(self._fitted().embedder, TableEmbedder):
            raise InputError("folds would judge a distilled model's teacher; give a test file")
        self._check_starting_points("cross-validation")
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
            classifier = cls(
                **{k: v for k, v in predictor.settings.items() if k not in _ANSWER_FORMS}
            )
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

    def _check_starting_points(self, purpose: str) -> None:
        check_starting_points(self.get_params(), self.predictor_.settings, purpose)

    def _columns(self) -> np.ndarray:
        """[C] the predictor's column for each of `classes_`."""
        return self.predictor_.label_space.columns(self._outcomes())

    def _outcomes(self) -> dict[Any, Any]:
        """{the predictor's outcome: its label here}, in the order of `classes_`."""
        space = self.predictor_.label_space
        outcomes = {outcome: outcome for outcome in space.ordered_outcomes}
        spells_none = space.allow_none and self.predictor_.settings.get(_NONE_LABEL)
        if not (spells_none and stands_among_classes(space.none_label, space)):
            return outcomes
        outcomes[None] = space.none_label
        return dict(sorted(outcomes.items(), key=lambda pair: pair[1]))

    def _trained(self, task: FitTask, observer: Observer | None = None) -> Predictor:
        settings = checked_settings(self.get_params())
        recipe_for(task.label_space, self.head).check(task)
        seed, device = self.random_state, pick_device(self.device)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        start = Start.open(self.start or "general")
        with own_random_state(int(seed), device):
            encoder = self._new_encoder(foreign_language_of_file(task.texts)).to(device)
            return fit_head(embed(task, encoder, start, settings, int(seed), observer))

    def _new_encoder(self, foreign_language: str | None) -> Encoder:
        return new_encoder(spelled_out(self.get_params()), foreign_language)
