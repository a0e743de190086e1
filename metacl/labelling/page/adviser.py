"""The work behind the page: embedding rows, choosing the next ones, and estimating accuracy."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from metacl.labelling.page.estimate import Estimate, Ridge, estimate, random_sample
from metacl.labelling.page.label_store import Answer, LabelStore, class_counts, labelled
from metacl.labelling.page.proposals import Proposal, Proposals
from metacl.labelling.selection import ROWS_AT_A_TIME, typical_rows
from metacl.labelling.suggestions import class_words
from metacl.labels import NONE_OF_THESE, Labels
from metacl.numerics import unit_length
from metacl.reading import Embedder

_TEXTS_IN_A_STEP = 128
_QUEUE, _SHORT_QUEUE = 40, 15
_MOST_ROWS_FOR_A_GUESS = 4000
_INTERCEPT = 0.3


class Adviser:
    """Works in short steps in a thread of its own, so that no request waits for the encoder.

    It embeds the answered rows and the first rows of the shuffled file, which is a random sample.

    Attributes:
        queue: the keys of the rows to show next, the most useful first. Some may be answered.
        estimate: the accuracy, from `tested` random rows.
        groups: those that no class covers; None until the sample is embedded.
        failure: what stopped the thread, if anything has.
    """

    def __init__(self, texts: Mapping[str, str], store: LabelStore, embedder: Embedder) -> None:
        self._texts, self._store, self._embedder = texts, store, embedder
        self.queue: list[str] = []
        self.estimate: Estimate | None = None
        self.tested = 0
        self.groups: list[Proposal] | None = None
        self.failure: str | None = None
        self._vectors: dict[str, np.ndarray] = {}  # text -> embedding
        self._words: dict[str, str] = {}  # class -> its description or name
        self._estimated: object = None
        self._proposals: Proposals | None = None
        self._proposed_for: object = None
        self._queued_from = 0
        self._awake, self._is_stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._work, name="adviser")
        first = list(islice(texts.values(), _TEXTS_IN_A_STEP))
        self.embed(first)
        self._centre = self._stacked(first).mean(0)
        self.step()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Call this after a change to the store."""
        self._awake.set()

    def stop(self) -> None:
        self._is_stopping = True
        self.wake()
        self._thread.join()

    def step(self) -> bool:
        """Catch up with the store, and embed some more rows. False once none are left."""
        answers, classes = self._store.answers, self._store.classes
        if self._estimated != (answers, classes):
            words = class_words(classes)
            self.embed([*words.values(), *(answer.text for answer in answers.values())])
            self._words = words
            self._update_estimate(answers, classes)
            self._estimated = answers, classes
        unanswered = (key for key in self._texts if key not in answers)
        sample = list(islice(unanswered, ROWS_AT_A_TIME))
        missing = [self._texts[key] for key in sample if self._texts[key] not in self._vectors]
        self.embed(missing[:_TEXTS_IN_A_STEP])
        is_complete = len(missing) <= _TEXTS_IN_A_STEP

        ready = [key for key in sample if self._texts[key] in self._vectors]
        has_grown = len(ready) >= (1.25 if is_complete else 2) * self._queued_from
        is_short = sum(key not in answers for key in self.queue) < min(_SHORT_QUEUE, len(ready))
        if has_grown or is_short:
            self._update_queue(ready, answers)
        if is_complete and self._proposed_for != (answers, classes):
            self._update_groups(answers, classes)
        return not is_complete

    def embed(self, texts: Iterable[str]) -> None:
        """Embed those texts that have no embedding yet. This may wait for the background thread."""
        if missing := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(missing, self._embedder.embed(missing).vectors, strict=True))

    def guesses(self, text: str) -> dict[Labels, float]:
        """How well each class, and "none of these", fits a text. Empty until it is embedded."""
        if text not in self._vectors:
            return {}
        rows = [row for row in labelled(self._store.answers).values() if row.text in self._vectors]
        rows = rows[:: 1 + len(rows) // _MOST_ROWS_FOR_A_GUESS] + self._names(self._store.classes)
        columns = _columns_of(rows)
        scores = self._ridge(rows, columns).scores(self._points([text]))[0]
        return dict(zip(columns, scores.tolist(), strict=True))

    def _work(self) -> None:
        try:
            while not self._is_stopping:
                self._awake.clear()
                if not (self.step() or self._is_stopping):
                    self._awake.wait()
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error}"
            raise

    def _update_estimate(self, answers: Mapping[str, Answer], classes: Iterable[str]) -> None:
        by_key = labelled(answers)
        sample = set(random_sample(self._texts, answers))
        tested = np.flatnonzero([key in sample for key in by_key])
        rows, names = list(by_key.values()), self._names(classes)
        columns = _columns_of(rows + names)
        self.estimate = estimate(self._ridge(rows, columns), self._ridge(names, columns), tested)
        self.tested = len(tested)

    def _update_queue(self, keys: Sequence[str], answers: Mapping[str, Answer]) -> None:
        # The randomly drawn rows, on which the accuracy is estimated, do not count as covered. If
        # suggestions avoided them, they would have fewer labelled neighbours than other rows, and
        # the estimate would be too low.
        sample = set(random_sample(self._texts, answers))
        covered = [answer.text for key, answer in answers.items() if key not in sample]
        found = class_counts(answers)
        names = [words for label, words in self._words.items() if label not in found]
        rows = self._stacked([self._texts[key] for key in keys])
        chosen = typical_rows(rows, _QUEUE, self._stacked(covered), self._stacked(names))
        self.queue, self._queued_from = [keys[row] for row in chosen], len(keys)

    def _update_groups(self, answers: Mapping[str, Answer], classes: Mapping[str, str]) -> None:
        def embedded(texts: Sequence[str]) -> np.ndarray:
            self.embed(texts)  # an answered row may be spelled otherwise in the file
            return self._stacked(texts)

        self._proposals = self._proposals or Proposals(self._texts, embedded)
        self.groups = self._proposals.not_covered_by([*self._names(classes), *answers.values()])
        self._proposed_for = answers, classes

    def _names(self, classes: Iterable[str]) -> list[Answer]:
        """Each class's description or name, as one more labelled row."""
        words = self._words
        return [Answer(words[label], (label,), 0) for label in classes if label in words]

    def _ridge(self, rows: Sequence[Answer], columns: Mapping[Labels, int]) -> Ridge:
        targets = np.zeros((len(rows), len(columns)), dtype=np.float32)
        for target, row in zip(targets, rows, strict=True):
            target[[columns[label] for label in _targets_of(row)]] = 1
        return Ridge(self._points([row.text for row in rows]), targets)

    def _points(self, texts: Sequence[str]) -> np.ndarray:
        """[N, D + 1] the centred embeddings, and an intercept column to favour common classes."""
        centred = unit_length(self._stacked(texts) - self._centre)
        return np.pad(centred, [(0, 0), (0, 1)], constant_values=_INTERCEPT)

    def _stacked(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.array([self._vectors[text] for text in texts], dtype=np.float32)
        return vectors.reshape(len(texts), self._embedder.size)


def _targets_of(answer: Answer) -> list[Labels]:
    return [(name,) for name in answer.classes] or [NONE_OF_THESE]


def _columns_of(rows: Iterable[Answer]) -> dict[Labels, int]:
    labels = dict.fromkeys(label for row in rows for label in _targets_of(row))
    return {label: column for column, label in enumerate(labels)}
