"""Fitting the model to the labels, in a thread, and saving it."""

import threading
import traceback
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import clone

from metacl.classifier import FewShotClassifier
from metacl.data.tasks import names_in_words
from metacl.errors import InputError
from metacl.labelling.page.actions import Actions
from metacl.labelling.page.label_store import class_counts, labelled
from metacl.labelling.text_pool import key_of
from metacl.labels import Labels, SeveralLabels
from metacl.prediction import Predictor
from metacl.prediction.labels import classes_in
from metacl.store import exclusively, is_model, version_of


class _Stopped(Exception):
    """Raised inside the training thread to stop it when the command exits."""


class PageModel:
    """The model in a folder, and the training that replaces it.

    If the folder already holds a model, its examples are imported as labels, and the next training
    uses its settings. So nothing that `fit` or `add` put into it is lost.

    Args:
        lock: held while the labels are read or changed.
        settings: arguments of `FewShotClassifier`, which override the model's own.

    Attributes:
        predictor: the model in the folder, if there is one.
        progress: from 0 to 1 while training runs, and otherwise None.
        failure: why the latest training ended without a model.
    """

    def __init__(
        self,
        folder: Path,
        actions: Actions,
        lock: threading.RLock,
        settings: Mapping[str, Any],
        text_columns: Sequence[str],
    ) -> None:
        self.folder, self._actions, self._lock = folder, actions, lock
        self._settings, self._text_columns = settings, tuple(text_columns)
        self.classifier = FewShotClassifier(**settings)
        self.predictor: Predictor | None = None
        self.progress: float | None = None
        self.failure: str | None = None
        self._held: dict[str, Labels] = {}
        self._version: object = None
        self._thread: threading.Thread | None = None
        self._is_stopping = False
        self._read_the_folder()

    def changes(self) -> int:
        """How many rows the saved model lacks, has under another label, or should not have."""
        now = {key: answer.labels for key, answer in labelled(self._actions.store.answers).items()}
        return sum(now.get(key) != self._held.get(key) for key in now.keys() | self._held.keys())

    def start(self) -> None:
        """Start training in a thread. Call this with the lock held."""
        if self.progress is not None:
            raise InputError("Training is running already.")
        if len(class_counts(self._actions.store.answers)) < 2:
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
            rows, classes = labelled(self._actions.store.answers), dict(self._actions.store.classes)
            multi_label = isinstance(self._actions.store.label_space(), SeveralLabels)
            listed = self._actions.store.noted("classes", {}).get("classes", {})
        held = {key: answer.classes for key, answer in rows.items()}
        labels = [own if multi_label else next(iter(own), None) for own in held.values()]
        # A class with no example yet is kept if it was described, or was given by name.
        by_name = {*map(str, self.classifier.classes or ())}
        if self.classifier.class_names:
            by_name |= names_in_words(list(listed)).keys()
        used = {label for own in held.values() for label in own}
        kept = [name for name in sorted(classes) if name in used | by_name or classes[name]]
        described = {name: classes[name] for name in kept if classes[name]}
        classifier = clone(self.classifier).set_params(
            classes=[name for name in kept if name not in used] or None,
            descriptions=described or None,
            multi_label=multi_label,
            allow_none=self.classifier.allow_none or None in labels,
        )
        # Keep the unlabelled texts that the earlier model adapted to.
        earlier = self.predictor.unlabelled if self.predictor and not multi_label else None
        texts = [rows[key].text for key in held]
        classifier.fit(texts, labels, self._observe, unlabelled=earlier.texts if earlier else None)
        predictor = replace(classifier.predictor_, text_columns=self._text_columns)
        with exclusively(self.folder) if is_model(self.folder) else nullcontext():
            if version_of(self.folder / "model.json") != self._version:
                raise InputError("Another command changed the model meanwhile. Train again.")
            predictor.save(self.folder)
            self._version = version_of(self.folder / "model.json")
        with self._lock:
            self._actions.remember("model", held, {name: classes[name] for name in kept})
            self.predictor, self._held = predictor, held

    def _observe(self, record: dict[str, Any], trainer: Any) -> None:
        if self._is_stopping:
            raise _Stopped
        self.progress = record["step"] / trainer.curriculum.steps

    def _read_the_folder(self) -> None:
        version = version_of(self.folder / "model.json")
        if version not in (None, self._version):
            classifier = FewShotClassifier.load(self.folder, self.classifier.device)
            predictor = classifier.predictor_
            examples = predictor.require_examples(f"labelling into {self.folder}")
            if examples.has_spans:
                raise InputError(f"{self.folder} reads marked entities, which the page cannot show")
            rows = {
                key_of(text): (text, tuple(map(str, classes_in(label)))) for text, label in examples
            }
            space = predictor.label_space
            classes = {str(name): space.descriptions.get(name, "") for name in space.classes}
            with self._lock:
                if space.multi_label:
                    self._actions.allow_several(True)
                self._actions.take_in("model", rows, classes, examples.next_id - len(examples))
                self.classifier, self.predictor = classifier.set_params(**self._settings), predictor
                self._held = {key: labels for key, (_, labels) in rows.items()}
        self._version = version
