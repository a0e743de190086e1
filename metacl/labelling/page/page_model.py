"""The model beside the store: following what other commands do to it, and training it anew."""

import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import clone

from metacl.classifier import FewShotClassifier
from metacl.data.tasks import names_in_words
from metacl.errors import InputError
from metacl.labelling.page.actions import adopt_rules
from metacl.labelling.page.imports import ModelContent, note_model, take_model
from metacl.labelling.page.label_store import Answer, LabelStore, class_counts, difference, labelled
from metacl.labelling.text_pool import Pool, key_of
from metacl.labels import NONE_OF_THESE, NOT_LABELLED, Labels, LabelSpace, TextRow, label_space_for
from metacl.labels.rows import sorted_labels
from metacl.prediction import Predictor
from metacl.store import MANIFEST, exclusively, is_model, version_of

_NO_MODEL = ModelContent((), {}, next_id=0, saved_at=0)
_NO_CLASSES = label_space_for()


class _Stopped(Exception):
    """Raised inside the training thread to stop it when the command exits."""


class PageModel:
    """The model in a folder, and the training that replaces it.

    The examples of a model in the folder become labels, and the next training keeps its settings
    and its rows' ids, sources and weights. So nothing that `fit` or `add` put into it is lost.

    Args:
        lock: held while the store is read or changed.
        settings: arguments of `FewShotClassifier`, which override the model's own.

    Attributes:
        classifier: the model in the folder or, if there is none, the settings for the first.
        version: a value that changes with that model.
        progress: from 0 to 1 while training runs, and otherwise None.
        failure: why the latest training ended without a model, or why the folder cannot be read.
    """

    def __init__(
        self,
        folder: Path,
        store: LabelStore,
        lock: threading.RLock,
        settings: Mapping[str, Any],
        pool: Pool,
    ) -> None:
        self.folder, self._store, self._lock = folder, store, lock
        self._settings, self._pool = settings, pool
        self.classifier = FewShotClassifier(**settings)
        self.progress: float | None = None
        self.failure: str | None = None
        self._content = _NO_MODEL
        self.version: object = None
        self._unreadable_version: object = object()
        self._folder_lock = threading.Lock()  # never taken while `lock` is held
        self._thread: threading.Thread | None = None
        self._is_stopping = False
        self._read_the_folder()

    @property
    def predictor(self) -> Predictor | None:
        return getattr(self.classifier, "predictor_", None)

    def catch_up(self) -> None:
        """Take over the folder's model if another command has changed it. Do not hold the lock."""
        version = version_of(self.folder)
        if version not in (self.version, self._unreadable_version):
            try:
                self._read_the_folder()
            except (InputError, OSError) as error:
                self.failure, self._unreadable_version = str(error), version

    def learnable_classes(self) -> dict[str, str]:
        """{name: description} of the classes with an example, a description or a name of words."""
        classes, counts = self._store.classes, class_counts(self._store.answers)
        in_words = names_in_words(list(classes)) if self.classifier.class_names else {}
        return {n: words for n, words in classes.items() if words or counts[n] or n in in_words}

    def changes(self) -> tuple[int, int]:
        """In how many rows, and in how many classes, the saved model differs from the store."""
        rows = {key: answer.labels for key, answer in labelled(self._store.answers).items()}
        held = {key: answer.labels for key, answer in self._content.answers.items()}
        classes = difference(self._content.classes, self.learnable_classes())
        return len(difference(held, rows)), len(classes)

    def has_other_label_space(self) -> bool:
        """Whether "Several labels a row" was switched since the model was trained."""
        kind = self._store.label_space().kind
        return self.predictor is not None and self.predictor.label_space.kind != kind

    def start(self) -> None:
        """Start training in a thread. Call this with the lock held."""
        if self.progress is not None:
            raise InputError("Training is running already.")
        if len(class_counts(self._store.answers)) < 2:
            raise InputError("Training needs examples of two classes or more.")
        self.progress, self.failure = 0.0, None
        self._thread = threading.Thread(target=self._work, name="training")
        self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def stop(self) -> None:
        """End the training at its next step. The earlier model stays."""
        self._is_stopping = True
        self.wait()

    def _work(self) -> None:
        try:
            self._train()
        except _Stopped:
            pass
        except (InputError, OSError) as error:
            self.failure = str(error)
        except Exception as error:  # show any failure in the page, and let labelling go on
            self.failure = f"{type(error).__name__}: {error}"
            traceback.print_exc()
        finally:
            self.progress = None

    def _train(self) -> None:
        self._read_the_folder()
        with self._lock:
            version, classifier, earlier = self.version, copy(self.classifier), self.predictor
            answers, classes = labelled(self._store.answers), self.learnable_classes()
            rules, content = self._store.label_space(), self._content
        rows = self._training_rows(answers, classes, content)
        rows, space = _task(rows, classes, rules, earlier.label_space if earlier else _NO_CLASSES)
        if earlier:
            classifier.refit(self._observe, rows, space)
        else:
            classifier.fit_rows(rows, self._observe, label_space=space)
        columns = tuple(self._pool.table.text_columns)
        classifier.predictor_ = replace(classifier.predictor_, text_columns=columns)
        self._save(classifier, version)

    def _save(self, classifier: FewShotClassifier, over_version: object) -> None:
        others_kept_out = exclusively(self.folder) if is_model(self.folder) else nullcontext()
        with self._folder_lock, others_kept_out:
            if version_of(self.folder) != over_version:
                raise InputError("Another command changed the model meanwhile. Train again.")
            classifier.save(self.folder)
            content = self._content_of(classifier.predictor_)
            with self._lock:
                note_model(self._store, content)
                self._hold(classifier, content, version_of(self.folder))

    def _training_rows(
        self, answers: Mapping[str, Answer], classes: Mapping[str, str], earlier: ModelContent
    ) -> list[TextRow]:
        """The model's rows under their present labels, and then the new rows."""
        held, rows = earlier.answers, []
        for row in earlier.rows:
            key = key_of(row.text)
            if answer := answers.get(key):
                # Copies of a text may have different labels. They keep them until it is corrected.
                is_unchanged = answer.labels == held[key].labels
                keeps_own = is_unchanged and classes.keys() >= set(_classes_of(row))
                rows.append(row if keeps_own else row._replace(labels=answer.labels))
        new = [key for key in answers if key not in held]
        in_file = self._pool.first_rows(new)
        sources = {key: self._pool.table.source_of(row) for key, row in in_file.items()}
        rows += [TextRow(answers[key].text, answers[key].labels, sources.get(key)) for key in new]
        return rows

    def _observe(self, record: dict[str, Any], trainer: Any) -> None:
        if self._is_stopping:
            raise _Stopped
        self.progress = record["step"] / trainer.curriculum.steps

    def _read_the_folder(self) -> None:
        with self._folder_lock:
            version = version_of(self.folder)
            if version == self.version:
                return
            if version is None:
                with self._lock:
                    self._hold(clone(self.classifier), _NO_MODEL, version)
                return
            classifier = FewShotClassifier.load(self.folder, self.classifier.device)
            content = self._content_of(classifier.predictor_)
            with self._lock:
                take_model(self._store, content)
                adopt_rules(self._store, classifier.predictor_.label_space)
                self._hold(classifier.set_params(**self._settings), content, version)
                self.failure = None

    def _hold(self, classifier: FewShotClassifier, content: ModelContent, version: object) -> None:
        self.classifier, self._content, self.version = classifier, content, version

    def _content_of(self, predictor: Predictor) -> ModelContent:
        examples = predictor.require_examples(f"labelling into {self.folder}")
        if examples.has_spans:
            raise InputError(f"{self.folder} reads marked entities, which the page cannot show")
        rows = _respelled(examples.rows(), str)
        space = predictor.label_space
        classes = {str(name): space.descriptions.get(name, "") for name in space.classes}
        saved_at = (self.folder / MANIFEST).stat().st_mtime_ns
        return ModelContent(rows, classes, examples.next_id, saved_at)


def _task(
    rows: Sequence[TextRow], classes: Mapping[str, str], rules: LabelSpace, earlier: LabelSpace
) -> tuple[list[TextRow], LabelSpace]:
    """The rows and the label space to fit, under the store's rules for a row's labels."""
    own = {name: earlier.own_class(name) for name in classes}
    if any(isinstance(label, str) for label in own.values()):
        own = {name: name for name in classes}  # a model's numbers stay so only while all are
    needs_none = earlier.allow_none or any(row.labels == NONE_OF_THESE for row in rows)
    return _respelled(rows, own.get), replace(
        rules,
        classes=sorted_labels(own.values()),
        descriptions={own[name]: words for name, words in classes.items() if words},
        allow_none=rules.allow_none and needs_none,
        none_label=earlier.none_label,
    ).in_order(earlier.column_order)


def _respelled(rows: Sequence[TextRow], spell: Callable[[Any], Any]) -> list[TextRow]:
    return [row._replace(labels=sorted_labels(map(spell, _classes_of(row)))) for row in rows]


def _classes_of(row: TextRow) -> Labels:
    assert row.labels is not NOT_LABELLED  # neither the model's examples nor the page's lack labels
    return row.labels
