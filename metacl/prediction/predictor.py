"""A fitted model: a label space, an embedder, a head and a calibration."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from metacl.errors import InputError, warn
from metacl.labels import Labels, LabelSpace, NotLabelled, TextRow
from metacl.labels.values import as_rows, as_texts, check_count, labelled_only
from metacl.numerics import Array, library_of
from metacl.prediction.answers import Prediction
from metacl.prediction.calibration import Calibration
from metacl.prediction.evaluation import Evaluation
from metacl.prediction.examples import Examples
from metacl.prediction.heads import Head, NoneHead
from metacl.prediction.promises import Promise, TrafficSample
from metacl.prediction.saving import parts_of, read_model, saved_from
from metacl.reading import TEXTS_AT_A_TIME, Embedder
from metacl.reading.chunks import Chunking
from metacl.reading.language import ForeignTexts
from metacl.reading.unreadable import UnreadableTexts
from metacl.storage import reading
from metacl.store import SavedModel, save_model
from metacl.store.migrations.old_passages import pooled_over_passages
from metacl.text import comparable, spans_of

_SCORES_AT_A_TIME = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """Classifies texts. It never changes, so any number of threads can share one.

    Texts can be a list, an array or a column. `Predictor.load` opens a fitted, an exported or a
    distilled model.

    Attributes:
        examples: the training rows, unless the model was saved without them.
        label_texts: the classes' names and descriptions, which the head took as further examples.
        needs_spans: whether it was fitted to read marked entities.
        settings: what it was fitted with, as JSON values.
        text_columns: the columns of a table whose cells, joined, were its texts.
        none_head: gives the probability that no class fits, unless the head has a column for that.
        chunking: how it reads a text that is longer than its examples or the embedder's limit.
        class_means: [C, D] each class's direction, which is kept even without the examples.
        english_only: whether its encoders are known to read no other language.
        unlabelled: the texts that it adapted to, kept so that it can adapt again after an edit.
        threshold: the confidence below which it abstains. `calibrate` sets this and the next two.
        promise: the precision that the threshold keeps.
        traffic: how it answered the texts that it was calibrated on, for `drift`.
    """

    label_space: LabelSpace
    embedder: Embedder
    head: Head
    calibration: Calibration
    examples: Examples | None = None
    label_texts: Examples | None = None
    needs_spans: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    text_columns: tuple[str, ...] = ("text",)
    none_head: NoneHead | None = None
    chunking: Chunking = field(default_factory=Chunking)
    english_only: bool = False
    unlabelled: Examples | None = None
    class_means: np.ndarray | None = None
    threshold: float = 0.0
    promise: Promise | None = None
    traffic: TrafficSample | None = None

    def __repr__(self) -> str:
        return f"<Predictor of {len(self.label_space):,} classes, on {self.embedder.kind}>"

    @property
    def classes(self) -> list[Any]:
        """The labels, as `predict_proba` orders them. With `allow_none`, the last is None."""
        return list(self.label_space.outcomes)

    def predict(self, texts: Any, threshold: float | None = None) -> list[Any]:
        """Each text's label; None if no class fits, it is empty or confidence is below `threshold`.

        A multi-label model gives lists: the labels that reach `threshold`, by default a half. The
        model's own threshold always holds too.
        """
        return list(map(self.label_space.answer, self.decide(texts, threshold)))

    def decide(self, texts: Any, threshold: float | None = None) -> list[Labels | NotLabelled]:
        """Like `predict`, but it tells "none of these" from no answer, `NOT_LABELLED`."""
        if threshold is not None and not (isinstance(threshold, Real) and threshold == threshold):
            raise InputError(f"threshold must be a number from 0 to 1, not {threshold!r}")
        return [labels for part in self.stream(texts) for labels in part.decisions(threshold)]

    def predict_proba(self, texts: Any) -> np.ndarray:
        """[N, C] calibrated probabilities, in the order of `classes`."""
        parts = [part.probabilities for part in self.stream(texts)]
        return np.concatenate([np.empty((0, len(self.classes))), *parts])

    def top_k(self, texts: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        check_count("k", k)
        return [ranking for part in self.stream(texts) for ranking in part.top_k(k)]

    def explain(self, texts: Any, count: int = 3) -> list[list[tuple[str, Any, float]]]:
        """For each text, the nearest training examples as (text, label, cosine)."""
        check_count("count", count)
        examples = self.require_examples("explaining")
        explained = []
        for part in self.stream(texts):
            for nearest in examples.nearest(part.embeddings, count):
                answers = [(text, self.label_space.answer(own), cos) for text, own, cos in nearest]
                explained.append(answers)
        return explained

    def evaluate(self, texts: Any, labels: Any, none_label: Any = None) -> Evaluation:
        """Accuracy, F1, calibration, each class's figures and the worst errors.

        Args:
            none_label: marks the rows that fit no class, in place of the model's own such label.
                For a model that allows none, None marks them too.
        """
        space = self.label_space
        marked = space if none_label is None else replace(space, none_label=none_label)
        return self.evaluate_rows(as_rows(marked, texts, labels))

    def evaluate_rows(self, rows: Sequence[TextRow]) -> Evaluation:
        """`evaluate`, for rows that are parsed already."""
        space = self.label_space
        examples = Examples.from_rows(space.own_rows(labelled_only(rows)))
        if not examples:
            raise InputError("there are no labelled texts to evaluate on")
        texts, truths = examples.texts, examples.labels
        if unseen := sorted(examples.classes - set(space.classes), key=str):
            warn(f"the model has no class {unseen[0]!r}; such rows count as errors")
        if not (all(truths) or space.accepts_none):
            warn("the model was fitted without --allow-none, so rows of no class count as errors")
        parts = (part.probabilities for part in self.stream(texts))
        result = Evaluation.of(space, texts, truths, parts)
        own = set(map(comparable, self.examples.texts)) if self.examples else set()
        if trained := sum(comparable(text) in own for text in texts):
            warn(
                f"the model was trained on {trained:,} of these {len(texts):,} rows, which "
                "flatters it; without a test file, `evaluate --folds 5` judges it fairly"
            )
        return replace(result, trained_rows=trained)

    def stream(self, texts: Any) -> Iterator[Prediction]:
        """Predictions for successive parts of the texts, with warnings of empty and cut ones."""
        texts = as_texts(texts)
        if empty := sum(not text.strip() for text in texts):
            warn(f"{empty} text(s) are empty; they get no label, and equal probabilities")
        step = self.texts_at_a_time
        yield from self.classify_each(texts[at : at + step] for at in range(0, len(texts), step))

    @property
    def texts_at_a_time(self) -> int:
        """The most texts to `classify` at once, so that their scores take little memory."""
        return max(1, min(TEXTS_AT_A_TIME, _SCORES_AT_A_TIME // len(self.label_space)))

    def classify_each(self, batches: Iterable[Sequence[str]]) -> Iterator[Prediction]:
        """`classify` each batch as it comes, then warn once of the texts that were cut."""
        cut, unreadable, foreign = 0, UnreadableTexts(self.embedder), ForeignTexts()
        for texts in batches:
            if self.needs_spans and texts and not any(map(spans_of, texts)):
                warn("this model was fitted on marked entities, and these texts have none")
            prediction = self.classify(texts)
            cut += int(prediction.was_cut.sum())
            unreadable.count(texts)
            foreign.count(texts if self.english_only else [])
            yield prediction
        self.chunking.warn_of_cut_texts(cut, self.embedder)
        unreadable.warn()
        foreign.warn()

    def classify(self, texts: Sequence[str]) -> Prediction:
        """The full `Prediction` for these strings. This gives no warnings.

        A text's label does not depend on the other texts. Where the embedder rounds its numbers,
        texts whose two best classes are close are embedded again in fp32, because the rounding
        could have swapped them.
        """
        # Row 0 stands for every empty text. A text with entities is not stripped, since that would
        # shift their offsets.
        rows = {"": 0}
        places = [rows.setdefault(t if spans_of(t) else t.strip(), len(rows)) for t in texts]
        distinct = list(rows)[1:]
        answered = self._answer(distinct, exact=False)
        if self.embedder.rounding_margin:
            margins = self.label_space.margins(answered[0])
            if len(close := np.flatnonzero(margins < self.embedder.rounding_margin)):
                again = self._answer([distinct[row] for row in close], exact=True)
                for values, exact_values in zip(answered, again, strict=True):
                    values[close] = exact_values
        at = np.array(places, dtype=np.int64)
        probabilities, best_scores, embeddings, was_cut = (
            np.concatenate([np.zeros((1, *values.shape[1:]), values.dtype), values])[at]
            for values in answered
        )
        probabilities[at == 0] = self.label_space.probabilities_of_nothing()
        return Prediction(
            self.label_space,
            probabilities,
            best_scores,
            embeddings,
            at == 0,
            was_cut,
            self.threshold,
        )

    def probabilities(self, embeddings: Array, scores: Array | None = None) -> Array:
        """[N, D] -> [N, outcomes]. Pass the head's `scores` [N, C] if they are at hand."""
        scores = self.head.scores(embeddings) if scores is None else scores
        shares = self.label_space.probabilities(self.calibration.logits(scores))
        if self.none_head is None:
            return shares
        none = self.none_head.chances(embeddings)[:, None]
        return library_of(shares).concatenate([shares * (1 - none), none], 1)

    def _answer(self, texts: Sequence[str], exact: bool) -> tuple[np.ndarray, ...]:
        """The probabilities, best scores, embeddings and cuts, as `Prediction` has them."""
        if self.chunking.passage_tokens:
            return self._answer_by_passages(texts, exact)
        embeddings, was_cut = self.chunking.embed(texts, self.embedder, exact)
        scores = self.head.scores(embeddings)
        return self.probabilities(embeddings, scores), scores.max(1), embeddings, was_cut

    def _answer_by_passages(self, texts: Sequence[str], exact: bool) -> tuple[np.ndarray, ...]:
        """`_answer` in a model of release 0.2."""
        chunks = self.chunking.split(texts, self.embedder)
        embedded = self.embedder.embed(chunks.texts, exact)
        passages, starts = embedded.vectors, chunks.starts
        scores = self.head.scores(passages)
        probabilities = pooled_over_passages(
            self.label_space,
            self.probabilities(passages, scores),
            passages,
            self.class_means,
            starts,
        )
        return probabilities, np.maximum.reduceat(scores.max(1), starts), *chunks.pooled(embedded)

    def require_examples(self, purpose: str) -> Examples:
        if self.examples is None:
            raise InputError(f"{purpose} needs the training texts, and this model has none")
        return self.examples

    def save(self, place: str | Path, texts: bool | None = None) -> None:
        """Write a self-contained model. An earlier model there is replaced.

        Args:
            place: a folder, a file that ends in `.zip`, or `hf://OWNER/NAME` on the Hugging Face
                hub, where a new repository is private.
            texts: whether the training texts go with it. By default they do, except to the hub.
        """
        save_model(self.as_saved(), place, texts)

    @classmethod
    def load(cls, place: str | Path, device: str = "auto") -> "Predictor":
        """Open a model. This runs none of the model's code.

        Args:
            place: a folder, a zip file, or `hf://OWNER/NAME[@REVISION]` on the hub. A string
                `OWNER/NAME` is looked for there too, with a warning, if there is no folder OWNER.
            device: where a fitted model's encoder runs; `auto` is a GPU if there is one.
        """
        saved = read_model(place, device)
        with reading(Path(place)):
            return cls.from_saved(saved)

    def as_saved(self) -> SavedModel:
        """The model as plain data, for `metacl.store`."""
        return saved_from({each.name: getattr(self, each.name) for each in fields(self)})

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Predictor":
        predictor = cls(**parts_of(saved))
        probe = predictor.embedder.embed(["Do the parts fit together?"]).vectors
        if predictor.probabilities(probe).shape != (1, len(predictor.classes)):
            raise ValueError("its head does not match its classes")
        return predictor
