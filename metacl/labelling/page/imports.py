"""Taking labels and classes into the store from a list of classes, the file and the model.

The store notes what each source said the last time, and takes only what the source has changed
since. So a correction in the page is not overwritten at each start. Whatever a source does replace
is a step in the history, which can be undone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from metacl.errors import warn
from metacl.labelling.page.actions import named_alike, renamed, renaming_in
from metacl.labelling.page.label_store import (
    Answer,
    Change,
    LabelStore,
    class_counts,
    difference,
    merged,
)
from metacl.labelling.text_pool import key_of
from metacl.labels import Labels, TextRow
from metacl.labels.rows import sorted_labels

_CLASSES, _FILE, _MODEL = "classes", "file", "model"


@dataclass(frozen=True)
class ModelContent:
    """What a saved model holds, with its classes as strings.

    Attributes:
        classes: {name: description or ""}
        next_id: the id that its next new row will get.
        saved_at: when it was written, in nanoseconds.
    """

    rows: Sequence[TextRow]
    classes: Mapping[str, str]
    next_id: int
    saved_at: int

    @cached_property
    def answers(self) -> dict[str, Answer]:
        return {key_of(row.text): Answer(row.text, row.labels, 0) for row in self.rows}

    def as_note(self) -> dict[str, Any]:
        return {
            "rows": {key: answer.labels for key, answer in self.answers.items()},
            "classes": self.classes,
            "keys_by_id": [(row.id, key_of(row.text)) for row in self.rows],
            "next_id": self.next_id,
            "saved_at": self.saved_at,
        }

    def descends_from(self, note: Mapping[str, Any]) -> bool:
        """Whether this is the noted model after edits, and not an older copy or a separate fit."""
        # A note of format 1 has no ids, because its page numbered the rows anew at each training.
        keys = dict(note.get("keys_by_id") or enumerate(note["rows"]))
        next_id = note.get("next_id", len(keys))
        if self.next_id < next_id or self.saved_at < note.get("saved_at", 0):
            return False
        older = (row for row in self.rows if row.id is not None and row.id < next_id)
        return all(keys.get(row.id) == key_of(row.text) for row in older)


def take_classes(store: LabelStore, classes: Mapping[str, str]) -> None:
    """Take {name: description or ""}."""
    draft = _Draft(store, _CLASSES, classes)
    draft.take_classes(classes)
    draft.commit({"rows": {}, "classes": classes})


def take_file(store: LabelStore, rows: Mapping[str, Answer]) -> None:
    """Take the labels in the file's own label column."""
    draft = _Draft(store, _FILE, class_counts(rows))
    draft.take_rows(rows, unless_outdated=True)
    # A row that has left the file stays in the note, so that it is not taken again if it returns.
    said = {key: answer.labels for key, answer in {**draft.earlier_rows, **rows}.items()}
    draft.commit({"rows": said, "classes": {}})


def take_model(store: LabelStore, model: ModelContent) -> None:
    """Take what other commands did to the model. Only an edit of it can remove anything."""
    draft, rows, note = _Draft(store, _MODEL, model.classes), model.answers, store.noted(_MODEL)
    is_edited = note is not None and model.descends_from(note)
    if is_edited:
        draft.rename(_renamings(draft.earlier_rows, draft.earlier_classes, rows, model.classes))
    draft.take_rows(rows, unless_outdated=not is_edited)
    draft.take_classes(model.classes)
    if is_edited:
        draft.remove_all_but(rows, model.classes)
    draft.commit(model.as_note())


def note_model(store: LabelStore, model: ModelContent) -> None:
    """Record a model that the page itself saved, so that nothing is taken from it."""
    store.note(_MODEL, model.as_note())


class _Draft:
    """The store's answers and classes as they will be once a source is taken in.

    Args:
        names: the classes that the source names now.

    Attributes:
        earlier_rows, earlier_classes: what the source said the last time.
    """

    def __init__(self, store: LabelStore, source: str, names: Iterable[str]) -> None:
        self._store, self._source, self._names = store, source, set(names)
        self._answers, self._classes = dict(store.answers), dict(store.classes)
        note = store.noted(source, {"rows": {}, "classes": {}})
        self.earlier_rows = {key: Answer("", tuple(own), 0) for key, own in note["rows"].items()}
        self.earlier_classes: dict[str, str] = note["classes"]
        self._own_names = self._renamed_in_the_page()

    def rename(self, names: Mapping[str, str]) -> None:
        """Follow the source's renamings, also in the rows that only the store has."""
        change = renamed(self.earlier_rows, self.earlier_classes, names)
        self.earlier_rows = merged(self.earlier_rows, change.answers)
        self.earlier_classes = merged(self.earlier_classes, change.classes)
        own_names = {}
        for old, new in names.items():
            if old not in self._classes:  # the page has renamed it too, and that name stays
                self._own_names.setdefault(new, self._own_name(old))
            else:
                own_names[old] = new if named_alike(new, [old]) else self._own_name(new)
        change = renamed(self._answers, self._classes, own_names)
        self._answers = merged(self._answers, change.answers)
        self._classes = merged(self._classes, change.classes)

    def take_rows(self, rows: Mapping[str, Answer], unless_outdated: bool) -> None:
        """Take the labels that the source has changed.

        Args:
            unless_outdated: the source may be older than the store, as an earlier download is.
        """
        outdated = self._outdated(rows) if unless_outdated else set()
        turn, kept = self._store.next_turn(), 0
        for key, row in rows.items():
            if _says(self.earlier_rows, key, row.classes):
                continue
            labels = self._own_labels(row)
            if _says(self._answers, key, labels):
                continue
            if key in outdated:
                kept += 1
                continue
            turn += 1
            self._answers[key] = Answer(row.text, labels, turn)
            for name in labels:
                self._classes.setdefault(name, "")
        if kept:
            warn(
                f"{kept:,} row(s) were changed since the {self._source} labelled them, and stay so"
            )

    def take_classes(self, classes: Mapping[str, str]) -> None:
        for name, description in classes.items():
            if self.earlier_classes.get(name) != description:
                own = self._own_name(name)
                self._classes[own] = description or self._classes.get(own, "")

    def remove_all_but(self, rows: Mapping[str, Answer], classes: Mapping[str, str]) -> None:
        """Remove what the source had and has no longer, unless the page has changed or used it."""
        for key, row in self.earlier_rows.items():
            if key not in rows and _says(self._answers, key, self._own_labels(row)):
                del self._answers[key]
        in_use = class_counts(self._answers)
        for name, description in self.earlier_classes.items():
            is_untouched = name not in in_use and self._classes.get(name) == description
            if name not in classes and is_untouched:
                del self._classes[name]

    def commit(self, note: Mapping[str, Any]) -> None:
        store = self._store
        answers = difference(store.answers, self._answers)
        classes = difference(store.classes, self._classes)
        replaced = {key: answer for key, answer in answers.items() if key in store.answers}
        step = None
        if replaced or classes.keys() & store.classes.keys():
            # Undo leaves the new rows, so the step leaves out the classes that they need.
            needed = class_counts({key: answers[key] for key in answers.keys() - replaced.keys()})
            own = {n: d for n, d in classes.items() if n in store.classes or n not in needed}
            summary = f"Took changes from the {self._source}"
            step = store.new_step(Change(replaced, own), summary, self._source)
        if replaced and self._source == _FILE:
            warn(f"the file changes the labels of {len(replaced):,} row(s); Undo takes that back")
        store.write(Change(answers, classes), step, notes=[(self._source, note)])

    def _outdated(self, rows: Mapping[str, Answer]) -> set[str]:
        """The rows to which the source gives labels that they once had, and that were changed."""
        outdated = set()
        for step in self._store.history.values():
            if step.author != _FILE:  # a file may take back its own change
                for key in step.after.answers.keys() & rows.keys():
                    versions = step.before.answers, step.after.answers
                    if any(_says(each, key, rows[key].classes) for each in versions):
                        outdated.add(key)
        if self._source == _FILE and self._store.noted(_FILE) is None:
            # The answers are the model's. It was probably fitted on this file, and corrected since.
            outdated |= self._answers.keys()
        return outdated

    def _renamed_in_the_page(self) -> dict[str, str]:
        """The present names of the source's earlier classes that were renamed or merged."""
        known = {*self.earlier_classes, *class_counts(self.earlier_rows)}
        names = {name: name for name in known - self._classes.keys()}
        for step in self._store.history.values():
            if not step.undone and (renaming := renaming_in(step.after)):
                names = {first: renaming.get(last, last) for first, last in names.items()}
        return {first: last for first, last in names.items() if last in self._classes}

    def _own_labels(self, row: Answer) -> Labels:
        return sorted_labels(map(self._own_name, row.classes))

    def _own_name(self, name: str) -> str:
        """The store's name for a source's class. If the source has two spellings, they are two."""
        if name in self._classes:
            return name
        if name not in self._own_names:
            self._own_names[name] = named_alike(name, self._classes.keys() - self._names) or name
        return self._own_names[name]


def _renamings(
    old_rows: Mapping[str, Answer],
    old_classes: Mapping[str, str],
    new_rows: Mapping[str, Answer],
    new_classes: Mapping[str, str],
) -> dict[str, str]:
    """{old: new} for the classes that an edit renamed or merged, as seen from their rows."""
    keys_of = defaultdict(list)
    for key in old_rows.keys() & new_rows.keys():
        for name in old_rows[key].classes:
            keys_of[name].append(key)
    names = {}
    for name, keys in keys_of.items():
        before, after = (
            set.intersection(*(set(rows[key].classes) for key in keys))
            for rows in (old_rows, new_rows)
        )
        if name not in after and len(gained := after - before) == 1:
            (new,) = gained
            # One row that moves to another class is a correction, even if it was the last.
            if len(keys) > 1 or (name not in new_classes and new not in old_classes):
                names[name] = new
    # A class without rows shows only as one name that went and one that came.
    gone = old_classes.keys() - new_classes.keys() - class_counts(old_rows).keys()
    come = new_classes.keys() - old_classes.keys() - class_counts(new_rows).keys()
    if len(gone) == len(come) == 1:
        names[gone.pop()] = come.pop()
    return names


def _says(answers: Mapping[str, Answer | None], key: str, labels: Labels) -> bool:
    answer = answers.get(key)
    return answer is not None and answer.labels == labels
