"""A labelling session: a file's rows, the labels so far, and the row that each tab shows."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from metacl.errors import InputError
from metacl.labelling.page.actions import ShownRow, Tab, adopt_rules
from metacl.labelling.page.adviser import Adviser
from metacl.labelling.page.imports import take_classes, take_file
from metacl.labelling.page.label_store import Answer, LabelStore, class_counts
from metacl.labelling.page.page_model import PageModel
from metacl.labelling.suggestions import stock_embedder
from metacl.labelling.text_pool import Pool
from metacl.labels import NONE_OF_THESE, NOT_LABELLED, LabelSpace
from metacl.labels.plausibility import check_classes, combinations_among
from metacl.labels.rows import sorted_labels
from metacl.text import comparable

RANDOM_ONE_IN = 4
# An open tab asks for the state every few seconds. A closed tab's row is free after this long.
_SECONDS_RESERVED = 60


class Session:
    """The state behind the page. Hold `lock` to read it or to call its methods.

    Args:
        folder: where the model is saved.
        settings: arguments of `FewShotClassifier`.
        classes: {name: description or ""} of the classes that are known beforehand.
        rules: whether the command asks for one label a row or for several.
    """

    def __init__(
        self,
        pool: Pool,
        store: LabelStore,
        folder: Path,
        settings: Mapping[str, Any],
        classes: Mapping[str, str],
        rules: LabelSpace,
    ) -> None:
        self.pool, self.store, self.lock = pool, store, threading.RLock()
        self.model = PageModel(folder, store, self.lock, settings, pool)
        adopt_rules(store, rules)
        if classes:
            take_classes(store, classes)
        take_file(store, self._given_answers())
        start = self.model.classifier
        embedder = stock_embedder(start.encoder, start.device, list(pool.texts.values()))
        self.adviser = Adviser(pool.texts, store, embedder)
        self._searchable = {key: comparable(text) for key, text in pool.texts.items()}
        self._tabs: dict[str, Tab] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the threads behind the page going during this block."""
        # NumPy's threads wait for each other, which takes long while training has every core.
        with ThreadpoolController().select(prefix="libscipy_openblas").limit(limits=1):
            self.adviser.start()
            try:
                yield
            finally:
                self.model.stop()
                self.adviser.stop()

    def tab(self, name: str) -> Tab:
        """The tab of this name, which has just been heard from."""
        if name not in self._tabs:
            self._tabs[name] = Tab(self.store, name, self.text_of)
        self._tabs[name].last_seen = time.monotonic()
        return self._tabs[name]

    def has_row(self, key: str) -> bool:
        """An answered text is still a row when it has left the file."""
        return key in self.store.answers or key in self.pool.texts

    def text_of(self, key: str) -> str:
        if not self.has_row(key):
            raise InputError("That row is not in the file.")
        answer = self.store.answers.get(key)
        return answer.text if answer else self.pool.texts[key]

    def row_for(self, tab: Tab) -> ShownRow | None:
        """The tab's row. None once every row is answered."""
        if tab.row is None or not self.has_row(tab.row.key):
            tab.row = self._next_row(tab)
        return tab.row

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

    def _next_row(self, tab: Tab) -> ShownRow | None:
        answers, since = self.store.answers, time.monotonic() - _SECONDS_RESERVED
        elsewhere = {
            own.row.key for own in self._tabs.values() if own.row and own.last_seen > since
        }
        wants_random = tab.only_random or len(answers) % RANDOM_ONE_IN == RANDOM_ONE_IN - 1
        typical = [] if wants_random else self.adviser.queue
        candidates = chain(
            (ShownRow(key, "typical") for key in typical if key not in elsewhere),
            (ShownRow(key, "random") for key in self.pool.texts if key not in elsewhere),
            # When no row is free, show another tab's, because that tab may have been closed.
            (ShownRow(key, "random") for key in elsewhere if key in self.pool.texts),
        )
        return next((row for row in candidates if row.key not in answers), None)

    def _given_answers(self) -> dict[str, Answer]:
        """The labels in the file's own label column."""
        space, given = self.store.label_space(), {}
        for key, cell in self.pool.given.items():
            names = (name for part in cell for name in space.names_in(part))
            labels = sorted_labels(name for name in names if name and not space.means_none(name))
            given[key] = Answer(self.pool.texts[key], labels, 0)
        known = self.store.classes.keys()
        for name in combinations_among(space, class_counts(given)):
            if name not in known:
                raise InputError(
                    f"the file's label {name!r:.60} looks like several; add --multi-label, or if "
                    "it is one name, list it with --classes"
                )
        rows = [(answer.text, answer.classes) for answer in given.values()]
        column = self.pool.table.columns[self.pool.label_columns[0]]
        check_classes(replace(space, classes=tuple(known)), rows, column)
        return given
