"""A labelling session: a file's rows, the labels so far, and the row that each tab shows."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.labelling.page.actions import Actions, is_answer
from metacl.labelling.page.adviser import Adviser
from metacl.labelling.page.label_store import Answer, LabelStore
from metacl.labelling.page.page_model import PageModel
from metacl.labelling.suggestions import stock_embedder
from metacl.labelling.text_pool import Pool
from metacl.labels import NONE_LABEL, NONE_OF_THESE, NOT_LABELLED, Labels, NotLabelled
from metacl.text import comparable

RANDOM_ONE_IN = 4
# An open tab asks for the state every few seconds. A closed tab's row is free after this long.
_SECONDS_RESERVED = 60


class Conflict(InputError):
    """Another tab has answered this row meanwhile."""


class Session:
    """The state behind the page. Hold `lock` to read it or to call its methods.

    Args:
        folder: where the model is saved.
        settings: arguments of `FewShotClassifier`.
        classes: {name: description or ""} of the classes that are known beforehand.
    """

    def __init__(
        self,
        pool: Pool,
        store: LabelStore,
        folder: Path,
        settings: Mapping[str, Any],
        classes: Mapping[str, str],
        several_labels: bool = False,
    ) -> None:
        self.pool, self.store, self.actions = pool, store, Actions(store)
        self.lock = threading.RLock()
        self.model = PageModel(folder, self.actions, self.lock, settings, pool.text_columns)
        if several_labels:
            self.actions.allow_several(True)
        if classes:
            self.actions.take_in("classes", {}, classes)
        space, given = store.label_space(), {}
        for key, cell in pool.given.items():
            names = (name for part in cell for name in space.names_in(part))
            given[key] = (
                pool.texts[key],
                [name for name in names if name and not space.means_none(name)],
            )
        _refuse_joined_labels({label for _, labels in given.values() for label in labels})
        self.actions.take_in("file", given, {})
        start = self.model.classifier
        embedder = stock_embedder(start.encoder, start.device, list(pool.texts.values()))
        self.adviser = Adviser(pool.texts, store, embedder)
        self._searchable = {key: comparable(text) for key, text in pool.texts.items()}
        self._showing: dict[str, tuple[str, str]] = {}
        self._last_seen: dict[str, float] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the threads behind the page going during this block."""
        self.adviser.start()
        try:
            yield
        finally:
            self.model.stop()
            self.adviser.stop()

    def text_of(self, key: str) -> str:
        """The text with this key. An answered text is found even if it has left the file."""
        if key in self.store.answers:
            return self.store.answers[key].text
        if key not in self.pool.texts:
            raise InputError("That row is not in the file.")
        return self.pool.texts[key]

    def current(self, tab: str, only_random: bool = False) -> tuple[str, str] | None:
        """The key of the tab's row, and why it is shown. None once every row is answered."""
        answers, shown = self.store.answers, self._showing.get(tab)
        self._last_seen[tab] = now = time.monotonic()
        if shown and (shown[1] == "opened" if shown[0] in answers else shown[0] in self.pool.texts):
            return shown
        self._showing.pop(tab, None)
        wants_random = only_random or len(answers) % RANDOM_ONE_IN == RANDOM_ONE_IN - 1
        watching = (own for own, seen in self._last_seen.items() if now - seen < _SECONDS_RESERVED)
        elsewhere = {self._showing[own][0] for own in watching if own in self._showing}
        candidates = chain(
            () if wants_random else ((key, "typical") for key in self.adviser.queue),
            ((key, "random") for key in self.pool.texts),
        )
        shown = next((c for c in candidates if c[0] not in answers and c[0] not in elsewhere), None)
        # When no row is free, show another tab's row, because that tab may have been closed.
        left_over = (
            c for c in self._showing.values() if c[0] not in answers and c[0] in self.pool.texts
        )
        if shown := shown or next(left_over, None):
            self._showing[tab] = shown
        return shown

    def open(self, tab: str, key: str | None) -> None:
        """Show this row, or go back to the suggestions with None."""
        self._showing.pop(tab, None)
        if key is not None:
            self.text_of(key)
            self._showing[tab] = key, "opened"

    def answer(
        self,
        tab: str,
        key: str,
        labels: Labels | NotLabelled,
        new: Sequence[str] = (),
        seen: int | None = None,
    ) -> str:
        """Call `Actions.answer`, or raise `Conflict` if another tab has answered differently.

        `seen` is the turn of the answer that this tab was showing, if the row had one.
        """
        earlier = self.store.answers.get(key)
        if earlier and earlier.turn != seen and earlier.labels not in (NOT_LABELLED, labels):
            self.open(tab, key)
            said = ", ".join(earlier.classes or [NONE_LABEL])
            raise Conflict(f"Another tab labelled this row “{said}”. Choose again to change that.")
        summary = self.actions.answer(tab, key, self.text_of(key), labels, new)
        self.open(tab, None)
        return summary

    def undo(self, tab: str) -> str:
        summary, change = self.store.undo(tab)
        if is_answer(summary):
            (key,) = change.answers
            self.open(tab, key)
        return f"Undone: {summary}"

    def search(self, words: str, which: str, label: str | None) -> list[str]:
        """The keys of the rows that hold all the words, the latest answers first.

        Args:
            which: all, labelled, unlabelled, none, skipped, or class for the rows of `label`.
        """
        answers, wanted = self.store.answers, comparable(words).split()
        fits: Callable[[Answer], bool] = {
            "all": lambda answer: True,
            "labelled": lambda answer: answer.labels is not NOT_LABELLED,
            "unlabelled": lambda answer: answer.labels is NOT_LABELLED,
            "none": lambda answer: answer.labels == NONE_OF_THESE,
            "skipped": lambda answer: answer.labels is NOT_LABELLED,
            "class": lambda answer: label in answer.classes,
        }[which]
        keys = [key for key, answer in answers.items() if fits(answer)]
        keys.sort(key=lambda key: -answers[key].turn)
        if which in ("all", "unlabelled"):
            keys += [key for key in self.pool.texts if key not in answers]
        texts = (self._searchable.get(key) or comparable(answers[key].text) for key in keys)
        found = zip(keys, texts, strict=True)
        return [key for key, text in found if all(word in text for word in wanted)]


def _refuse_joined_labels(labels: set[str]) -> None:
    """A label such as `a;b` is several labels, if one of its parts is in another label too."""
    uses = Counter(part.strip() for label in labels for part in set(label.split(";")))
    for label in sorted(labels):
        parts = [part.strip() for part in label.split(";") if part.strip()]
        if len(parts) > 1 and any(uses[part] > 1 for part in parts):
            raise InputError(
                f"the file's label {label!r:.60} looks like several; add --multi-label"
            )
