"""What a person can do to the answers and the classes.

An action names the version of the row or class that the person saw. If it has changed since, the
action raises `Stale` and changes nothing.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from metacl.errors import InputError
from metacl.labelling.page.label_store import Answer, Change, LabelStore, Step, class_counts, merged
from metacl.labels import NONE_LABEL, NOT_LABELLED, Labels, LabelSpace, NotLabelled, label_space_for
from metacl.labels.rows import sorted_labels
from metacl.labels.spelling import as_seen, folded_label

_LONGEST_NAME = 200
_LABELLED, _SKIPPED = "Labelled", "Skipped"


class Stale(InputError):
    """What an action was meant for has changed since the person saw it."""


class ShownRow(NamedTuple):
    key: str
    reason: Literal["typical", "random", "opened"]


def row_version(answer: Answer | None) -> str:
    """Empty for a row that has no answer."""
    return _digest((answer.labels, answer.turn)) if answer else ""


def class_versions(store: LabelStore) -> dict[str, str]:
    """For each class, a value that changes with its description and with its rows."""
    turns: dict[str, list[int]] = defaultdict(list)
    for answer in store.answers.values():
        for name in answer.classes:
            turns[name].append(answer.turn)
    return {name: _digest((words, sorted(turns[name]))) for name, words in store.classes.items()}


def _answered_row(step: Step) -> str | None:
    """The key of the row that this step labelled or skipped, if it is such a step."""
    is_answer = step.summary.startswith((_LABELLED, _SKIPPED))
    return next(iter(step.after.answers)) if is_answer else None


def renaming_in(change: Change) -> dict[str, str]:
    """{old name: new name} if the change renames or merges a class, and otherwise empty."""
    gone = [name for name, description in change.classes.items() if description is None]
    kept = [name for name in change.classes if name not in gone]
    return {gone[0]: kept[0]} if len(gone) == len(kept) == 1 else {}


def renamed(
    answers: Mapping[str, Answer], classes: Mapping[str, str], names: Mapping[str, str]
) -> Change:
    """The change that gives classes {old: new} names. Those that get one name are merged."""
    moved = {
        key: answer._replace(labels=sorted_labels(names.get(own, own) for own in answer.classes))
        for key, answer in answers.items()
        if not names.keys().isdisjoint(answer.classes)
    }
    described = {new: "" if new in names else classes.get(new, "") for new in names.values()}
    for old, new in names.items():
        described[new] = f"{described[new]} {classes.get(old, '')}".strip()
    return Change(moved, {**dict.fromkeys(names), **described})


def named_alike(name: str, classes: Iterable[str]) -> str | None:
    """The class whose name differs from this one at most in case and spacing."""
    wanted = folded_label(name)
    return next((own for own in classes if folded_label(own) == wanted), None)


class Tab:
    """A browser tab, which can undo each of its changes. The actions return a summary.

    Args:
        text_of: gives a row's text from its key.

    Attributes:
        row: it stays until the tab itself moves on, whatever other tabs do.
    """

    def __init__(self, store: LabelStore, name: str, text_of: Callable[[str], str]) -> None:
        self._store, self._name, self._text_of = store, name, text_of
        self._opened_after = next(reversed(store.history), 0)
        self._undone: list[int] = []
        self.row: ShownRow | None = None
        self.only_random = False
        self.last_seen = 0.0

    def open(self, key: str | None) -> None:
        """Show this row, or go back to the suggestions with None."""
        self.row = None if key is None else ShownRow(key, "opened")

    def answer(
        self, key: str, labels: Sequence[str] | None, new: Sequence[str] = (), seen: str = ""
    ) -> str:
        """Label a row, or skip it with None. The labels in `new` become classes, if need be."""
        store, text = self._store, self._text_of(key)
        earlier = store.answers.get(key)
        if seen != row_version(earlier):
            now = "has no label"
            if earlier and earlier.labels is not NOT_LABELLED:
                now = f"is labelled “{', '.join(earlier.labels) or NONE_LABEL}”"
            raise Stale(
                f"This row was changed elsewhere, and now {now}. Choose again to change it."
            )
        if labels is None:
            skipped = Answer(text, NOT_LABELLED, store.next_turn())
            return self._apply(Change({key: skipped}, {}), _SKIPPED, answered=[key])
        names = {name: self._found_or_checked(name) for name in new}
        chosen = sorted_labels(names.get(name) or self._existing(name) for name in labels)
        if not _allows(store.label_space(), chosen):
            raise InputError("Turn on “Several labels a row” first.")
        made = {name: "" for name in chosen if name not in store.classes}
        said = ", ".join(f"{name} (a new class)" if name in made else name for name in chosen)
        change = Change({key: Answer(text, chosen, store.next_turn())}, made)
        return self._apply(change, f"{_LABELLED} {said or NONE_LABEL}", answered=[key])

    def accept_group(self, name: str, seen: Mapping[str, str]) -> str:
        """Give rows one class, which is made if it is new. `seen` has their versions by key."""
        store = self._store
        if not seen:
            raise InputError("Tick at least one of the group's rows.")
        if any(seen[key] != row_version(store.answers.get(key)) for key in seen):
            raise Stale("A row of this group was changed elsewhere meanwhile, so nothing was done.")
        name = self._found_or_checked(name)
        turns = enumerate(seen, store.next_turn())
        answers = {key: Answer(self._text_of(key), (name,), turn) for turn, key in turns}
        made = {} if name in store.classes else {name: ""}
        summary = f"Accepted a group as {name}{' (a new class)' if made else ''}"
        return self._apply(Change(answers, made), summary, answered=seen)

    def make_class(self, name: str, description: str = "") -> str:
        name = self._free_name(name, self._store.classes)
        return self._apply(Change({}, {name: description.strip()}), f"Made the class {name}")

    def edit_class(self, old: str, name: str, description: str, seen: str) -> str:
        """Rename and describe a class."""
        store = self._store
        self._check_version(old, seen)
        if name != old:
            name = self._free_name(name, store.classes.keys() - {old})
        if name == old:
            return self._apply(Change({}, {name: description.strip()}), f"Described {name}")
        answers = renamed(store.answers, store.classes, {old: name}).answers
        change = Change(answers, {old: None, name: description.strip()})
        return self._apply(change, f"Renamed {old} to {name}")

    def merge(self, name: str, into: str, seen: str) -> str:
        self._check_version(name, seen)
        if self._existing(into) == name:
            raise InputError("Choose another class to merge into.")
        change = renamed(self._store.answers, self._store.classes, {name: into})
        return self._apply(change, f"Merged {name} into {into}")

    def remove(self, name: str, seen: str) -> str:
        """Remove a class. Rows that had only this class become unlabelled."""
        self._check_version(name, seen)
        answers = {}
        for key, answer in self._store.answers.items():
            if name in answer.classes:
                others = tuple(own for own in answer.classes if own != name)
                answers[key] = answer._replace(labels=others) if others else None
        rows = f" from {len(answers):,} row(s)" if answers else ""
        return self._apply(Change(answers, {name: None}), f"Removed the class {name}{rows}")

    def to_undo(self) -> Step | None:
        """This tab's latest step, or else the very latest if it was made before the tab opened.

        So a reopened tab goes on where the last one left off. It never takes back what another tab
        is doing, and never reaches past that to older work.
        """
        is_latest = True
        for step in reversed(self._store.history.values()):
            if step.undone:
                continue
            if step.id <= self._opened_after:
                return step if is_latest else None
            if step.author == self._name:
                return step
            is_latest = False
        return None

    def to_redo(self) -> Step | None:
        return self._store.history[self._undone[-1]] if self._undone else None

    def undo(self, seen: int) -> str:
        step = self._reverse(self.to_undo(), seen)
        self._undone.append(step.id)
        if key := _answered_row(step):
            self.open(key)
        return f"Undone: {step.summary}"

    def redo(self, seen: int) -> str:
        step = self._reverse(self.to_redo(), seen)
        self._undone.pop()
        if self.row and self.row.key == _answered_row(step):
            self.row = None
        return f"Redone: {step.summary}"

    def _reverse(self, step: Step | None, seen: int) -> Step:
        """Undo a step, or redo an undone one. A refusal leaves it in the history, to try again."""
        if step is None or step.id != seen:
            raise Stale("The history has changed meanwhile, so nothing was done.")
        store = self._store
        expected, wanted = (step.before, step.after) if step.undone else (step.after, step.before)
        refusal = f"“{step.summary}” cannot be {'redone' if step.undone else 'undone'}, because"
        for key, answer in store.current(expected).answers.items():
            if _labels_of(answer) != _labels_of(expected.answers[key]):
                text = next(each.text for each in (answer, expected.answers[key]) if each)
                raise Stale(f"{refusal} the row “{text[:60]}” has changed since.")
        in_use = class_counts(merged(store.answers, wanted.answers)).keys()
        classes = dict(wanted.classes)
        for name, description in store.current(expected).classes.items():
            is_changed = description not in (expected.classes[name], classes[name])
            if is_changed or (classes[name] is None and name in in_use):
                if not _answered_row(step):
                    raise Stale(f"{refusal} the class “{name}” has changed since.")
                del classes[name]  # the label made this class, and others have built on it
        if missing := in_use - merged(store.classes, classes).keys():
            raise Stale(f"{refusal} the class “{min(missing)}” is gone.")
        store.write(Change(wanted.answers, classes), step._replace(undone=not step.undone))
        return step

    def _apply(self, change: Change, summary: str, answered: Iterable[str] = ()) -> str:
        self._store.write(change, self._store.new_step(change, summary, self._name))
        self._undone.clear()
        if self.row and self.row.key in answered:
            self.row = None
        return summary

    def _check_version(self, name: str, seen: str) -> None:
        if class_versions(self._store)[self._existing(name)] != seen:
            raise Stale(f"“{name}” was changed elsewhere meanwhile. Check it, and try again.")

    def _existing(self, name: str) -> str:
        if name not in self._store.classes:
            raise Stale(f"There is no class “{name}”. Another tab may have changed it.")
        return name

    def _found_or_checked(self, name: str) -> str:
        return named_alike(name, self._store.classes) or self._free_name(name, ())

    def _free_name(self, name: str, others: Iterable[str]) -> str:
        name, space = as_seen(name), self._store.label_space()
        if taken := named_alike(name, others):
            raise InputError(f"There is a class “{taken}” already. You can merge into it.")
        if not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} characters.")
        if space.means_none(name):
            raise InputError(f"“{name}” is the answer for a row that fits no class.")
        if space.names_in(name) != [name]:
            raise InputError("“;” separates a row's labels, so a name cannot contain it.")
        return name


def adopt_rules(store: LabelStore, space: LabelSpace) -> None:
    """Take a model's or a command's rules for a row's labels, unless they are only the default."""
    if space.kind != label_space_for().kind:
        set_rules(store, space)


def set_rules(store: LabelStore, space: LabelSpace) -> None:
    """Switch between one label and several labels a row, if the answers and the classes fit."""
    if not all(_allows(space, answer.classes) for answer in store.answers.values()):
        raise InputError("Some rows have several labels. Give each of them one first.")
    for name in store.classes:
        if space.names_in(name) != [name]:
            raise InputError(f"“;” separates a row's labels, so rename “{name}” first.")
    store.note("multi_label", space.options["multi_label"])


def _allows(space: LabelSpace, labels: Labels) -> bool:
    try:
        space.labels_of(labels)
    except InputError:
        return False
    return True


def _labels_of(answer: Answer | None) -> Labels | NotLabelled:
    return answer.labels if answer else NOT_LABELLED


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()
