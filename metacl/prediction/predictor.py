"""A fitted model: a label space, an embedder, a head and a calibrator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from metacl.errors import InputError, warn
from metacl.prediction.calibrators import Calibrator
from metacl.prediction.embedders import Embedder
from metacl.prediction.evaluation import Evaluation
from metacl.prediction.examples import Examples
from metacl.prediction.heads import Head
from metacl.prediction.inputs import as_labelled, as_texts, check_count
from metacl.prediction.labels import LabelSpace
from metacl.prediction.prediction import Prediction
from metacl.prediction.unreadable import UnreadableTexts
from metacl.text import spans_of

TEXTS_AT_A_TIME = 4096
_SCORES_AT_A_TIME = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """Classifies texts. It never changes, so any number of threads can share one.

    Texts can be a list, an array or a column. `Predictor.load` opens a fitted, an exported or a
    distilled model.

    Attributes:
        examples: the training rows, unless the model was saved without them.
        evidence: the classes' names and descriptions, which the head took as further examples.
        needs_spans: whether it was fitted to read marked entities.
        settings: what it was fitted with, as JSON values.
        text_columns: the columns of a table whose cells, joined, were its texts.
    """

    label_space: LabelSpace
    embedder: Embedder
    head: Head
    calibrator: Calibrator
    examples: Examples | None = None
    evidence: Examples | None = None
    needs_spans: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    text_columns: tuple[str, ...] = ("text",)

    def __repr__(self) -> str:
        return f"<Predictor of {len(self.classes):,} classes, on {self.embedder.kind}>"

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self.label_space.classes)

    def predict(self, texts: Any, threshold: float | None = None) -> list[Any]:
        """Each text's label; None for an empty text, or for a confidence below `threshold`."""
        if threshold is not None and not (isinstance(threshold, Real) and threshold == threshold):
            raise InputError(f"threshold must be a number from 0 to 1, not {threshold!r}")
        return [label for part in self.stream(texts) for label in part.labels(threshold)]

    def predict_proba(self, texts: Any) -> np.ndarray:
        """[N, C] calibrated probabilities, in the order of `classes`."""
        parts = [part.probabilities for part in self.stream(texts)]
        return np.concatenate([np.empty((0, len(self.label_space))), *parts])

    def top_k(self, texts: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """For each text, its k likeliest (label, probability)."""
        check_count("k", k)
        return [ranking for part in self.stream(texts) for ranking in part.top_k(k)]

    def explain(self, texts: Any, count: int = 3) -> list[list[tuple[str, Any, float]]]:
        """For each text, the nearest training examples as (text, label, cosine)."""
        check_count("count", count)
        examples = self.require_examples("explaining")
        parts = self.stream(texts)
        return [row for part in parts for row in examples.nearest(part.embeddings, count)]

    def evaluate(self, texts: Any, labels: Any) -> Evaluation:
        """Accuracy, macro-F1, calibration, each class's figures and the most confused pairs."""
        texts, labels, _ = as_labelled(texts, labels)
        if not texts:
            raise InputError("there are no labelled texts to evaluate on")
        answers, confidences = [], []
        for part in self.stream(texts):
            answers += part.labels()
            confidences += part.confidences.tolist()
        truths = self.label_space.own_labels(labels)
        if unseen := sorted(set(truths) - set(self.classes), key=str):
            warn(f"the model has no class {unseen[0]!r}; such rows count as errors")
        return Evaluation.of(truths, answers, confidences)

    def stream(self, texts: Any) -> Iterator[Prediction]:
        """Predictions for successive parts of the texts, with warnings of empty and cut ones."""
        texts = as_texts(texts)
        if empty := sum(not text.strip() for text in texts):
            warn(f"{empty} text(s) are empty; they get no label, and every class is as likely")
        step = self.texts_at_a_time
        yield from self.classify_each(texts[at : at + step] for at in range(0, len(texts), step))

    @property
    def texts_at_a_time(self) -> int:
        """The most texts to `classify` at once, so that their scores take little memory."""
        return max(1, min(TEXTS_AT_A_TIME, _SCORES_AT_A_TIME // len(self.label_space)))

    def classify_each(self, batches: Iterable[Sequence[str]]) -> Iterator[Prediction]:
        """`classify` each batch as it comes, then warn once of the texts that were cut."""
        cut, unreadable = 0, UnreadableTexts(self.embedder)
        for texts in batches:
            if self.needs_spans and texts and not any(map(spans_of, texts)):
                warn("this model was fitted on marked entities, and these texts have none")
            prediction = self.classify(texts)
            cut += int(prediction.was_cut.sum())
            unreadable.count(texts)
            yield prediction
        warn_of_cut_texts(cut, self.embedder)
        unreadable.warn()

    def classify(self, texts: Sequence[str]) -> Prediction:
        """All that the model says of these strings. It gives no warnings.

        A text's label does not depend on the other texts. Where the embedder rounds its numbers,
        texts whose two best classes are close are embedded again in fp32, because the rounding
        could have swapped them.
        """
        # Row 0 stands for every empty text. Marked entities count characters from the start.
        rows = {"": 0}
        places = [rows.setdefault(t if spans_of(t) else t.strip(), len(rows)) for t in texts]
        distinct = list(rows)
        embeddings = np.zeros((len(rows), self.embedder.size), dtype=np.float32)
        was_cut = np.zeros(len(rows), dtype=bool)
        embeddings[1:], was_cut[1:] = self.embedder.embed(distinct[1:])
        scores = self.head.scores(embeddings)
        probabilities = self.calibrator.probabilities(scores)
        if self.embedder.close_call:
            margins = self.label_space.margins(probabilities[1:])
            close = 1 + np.flatnonzero(margins < self.embedder.close_call)
            if len(close):
                again = [distinct[row] for row in close]
                embeddings[close] = self.embedder.embed(again, exact=True).vectors
                scores[close] = self.head.scores(embeddings[close])
                probabilities[close] = self.calibrator.probabilities(scores[close])
        probabilities[0] = 1 / len(self.label_space)
        at = np.array(places, dtype=np.int64)
        return Prediction(
            self.label_space,
            probabilities[at],
            best_scores=scores.max(1)[at],
            embeddings=embeddings[at],
            is_empty=at == 0,
            was_cut=was_cut[at],
        )

    def require_examples(self, purpose: str) -> Examples:
        if self.examples is None:
            raise InputError(f"{purpose} needs the training texts, and this model has none")
        return self.examples

    def without_texts(self) -> "Predictor":
        """The same predictions without the training rows. It cannot explain, or be added to."""
        return replace(self, examples=None, evidence=None)

    def save(self, place: str | Path, texts: bool = True) -> None:
        """Write a self-contained model. An earlier model there is replaced.

        Args:
            place: a folder, a file that ends in `.zip`, or `hf://OWNER/NAME` on the Hugging Face
                hub, where a new repository is private.
            texts: whether the training texts go with it.
        """
        from metacl.prediction.places import save_model

        save_model(self if texts else self.without_texts(), place)

    @classmethod
    def load(cls, place: str | Path, device: str = "auto") -> "Predictor":
        """Open a model. This runs none of the model's code.

        Args:
            place: a folder, a zip file, or `hf://OWNER/NAME[@REVISION]`. Only that last one needs
                the network.
            device: where a fitted model's encoder runs; `auto` is a GPU if there is one.
        """
        from metacl.prediction.places import load_model

        return load_model(place, device)


def warn_of_cut_texts(count: int, embedder: Embedder) -> None:
    if count:
        warn(f"{count:,} text(s) were cut at the length limit of {embedder.max_length} tokens")
