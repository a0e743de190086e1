"""A person's answers and classes, and the history of their changes, in an SQLite file."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from metacl.errors import InputError
from metacl.labels import NOT_LABELLED, Labels, LabelSpace, NotLabelled, label_space_for

# Script n makes format n + 1 from format n. A new file runs them all.
_MIGRATIONS = [
    """
    CREATE TABLE answers (key TEXT PRIMARY KEY, text TEXT NOT NULL, labels TEXT, turn INT NOT NULL);
    CREATE TABLE classes (name TEXT PRIMARY KEY, description TEXT NOT NULL);
    CREATE TABLE history (id INTEGER PRIMARY KEY AUTOINCREMENT, tab, summary, before, after);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    "ALTER TABLE history ADD COLUMN undone INT NOT NULL DEFAULT 0;",
]


class Answer(NamedTuple):
    """What a person said of a text.

    Attributes:
        labels: `NOT_LABELLED` if the row was skipped.
        turn: a number that is higher for later answers.
    """

    text: str
    labels: Labels | NotLabelled
    turn: int

    @property
    def classes(self) -> Labels:
        return () if self.labels is NOT_LABELLED else self.labels


class Change(NamedTuple):
    """New answers by their texts' keys, and new descriptions by class. None removes one."""

    answers: Mapping[str, Answer | None]
    classes: Mapping[str, str | None]


class Step(NamedTuple):
    """A change in the history. Its author is a tab, or the source that it was taken from."""

    id: int
    author: str
    summary: str
    before: Change
    after: Change
    undone: bool


class LabelStore:
    """The answers and classes. A change is written to disk before it shows in the attributes.

    A change replaces the dictionaries `answers` and `classes` and never mutates them, so another
    thread can go on reading the ones that it has. Only one thread at a time may call the methods.

    Attributes:
        history: the steps by their ids, the earliest first. An undone step stays in it.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        rows = database.execute("SELECT key, text, labels, turn FROM answers")
        self.answers = {
            key: _as_answer(text, labels and json.loads(labels), turn)
            for key, text, labels, turn in rows
        }
        self.classes: dict[str, str] = dict(database.execute("SELECT * FROM classes"))
        steps = database.execute("SELECT * FROM history ORDER BY id")
        self.history = {
            number: Step(number, author, summary, _as_change(old), _as_change(new), bool(undone))
            for number, author, summary, old, new, undone in steps
        }

    def label_space(self) -> LabelSpace:
        """The rules for a row's labels: several if they were turned on, or if a row has them."""
        has_several = any(len(answer.classes) > 1 for answer in self.answers.values())
        return label_space_for((), self.noted("multi_label") or has_several, allow_none=True)

    def next_turn(self) -> int:
        return 1 + max((answer.turn for answer in self.answers.values()), default=0)

    def current(self, change: Change) -> Change:
        """The current values of the answers and classes that `change` would overwrite."""
        return Change(
            {key: self.answers.get(key) for key in change.answers},
            {name: self.classes.get(name) for name in change.classes},
        )

    def new_step(self, change: Change, summary: str, author: str) -> Step:
        number = 1 + next(reversed(self.history), 0)
        return Step(number, author, summary, self.current(change), change, undone=False)

    def noted(self, name: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else default

    def note(self, name: str, value: Any) -> None:
        """Keep a JSON value."""
        self.write(Change({}, {}), notes=[(name, value)])

    def write(
        self, change: Change, step: Step | None = None, notes: Iterable[tuple[str, Any]] = ()
    ) -> None:
        """Make the change, and record the step and the notes, in one transaction."""
        with self._database as database:
            for key, answer in change.answers.items():
                database.execute("DELETE FROM answers WHERE key = ?", [key])
                if answer is not None:
                    labels = None if answer.labels is NOT_LABELLED else json.dumps(answer.labels)
                    row = key, answer.text, labels, answer.turn
                    database.execute("INSERT INTO answers VALUES (?, ?, ?, ?)", row)
            for name, description in change.classes.items():
                database.execute("DELETE FROM classes WHERE name = ?", [name])
                if description is not None:
                    database.execute("INSERT INTO classes VALUES (?, ?)", [name, description])
            for name, value in notes:
                database.execute("REPLACE INTO notes VALUES (?, ?)", [name, _as_json(value)])
            if step:
                entry = *step[:3], _as_json(step.before), _as_json(step.after), step.undone
                database.execute("REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?)", entry)
        self.answers = merged(self.answers, change.answers)
        self.classes = merged(self.classes, change.classes)
        if step:
            self.history[step.id] = step


def labelled(answers: Mapping[str, Answer]) -> dict[str, Answer]:
    """The answers that are not skips, the earliest first."""
    in_order = sorted(answers.items(), key=lambda pair: pair[1].turn)
    return {key: answer for key, answer in in_order if answer.labels is not NOT_LABELLED}


def class_counts(answers: Mapping[str, Answer]) -> Counter[str]:
    return Counter(name for answer in answers.values() for name in answer.classes)


def merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The answers or the classes after one half of a `Change`."""
    return {key: value for key, value in {**old, **new}.items() if value is not None}


def difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The half of a `Change` that makes the old answers or classes into the new."""
    return {key: new.get(key) for key in {**old, **new} if old.get(key) != new.get(key)}


@contextmanager
def open_store(path: Path) -> Iterator[LabelStore]:
    """Open the file, or make it. Only one process can have it open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False).acquire()
    except Timeout:
        raise InputError(f"another `metacl label` has {path} open; use its page") from None
    with lock, closing(sqlite3.connect(path, check_same_thread=False)) as database:
        try:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > len(_MIGRATIONS):
                raise InputError(f"{path} is from a newer metacl; upgrade metacl")
            for number, script in enumerate(_MIGRATIONS[version:], version + 1):
                database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
            store = LabelStore(database)
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot read the labels in {path}: {error}") from None
        yield store


def _as_json(value: Any) -> str:
    """`NOT_LABELLED` is stored as null."""
    return json.dumps(value, default=lambda _: None)


def _as_answer(text: str, labels: list[str] | None, turn: int) -> Answer:
    return Answer(text, NOT_LABELLED if labels is None else tuple(labels), turn)


def _as_change(content: str) -> Change:
    answers, classes = json.loads(content)
    return Change({key: each and _as_answer(*each) for key, each in answers.items()}, classes)
