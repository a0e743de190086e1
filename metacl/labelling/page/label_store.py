"""A person's answers and classes, in an SQLite file."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from metacl.errors import InputError
from metacl.labels import (
    NONE_OF_THESE,
    NOT_LABELLED,
    Labels,
    LabelSpace,
    NotLabelled,
    label_space_for,
)

_FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE answers (key TEXT PRIMARY KEY, text TEXT NOT NULL, labels TEXT, turn INT NOT NULL);
CREATE TABLE classes (name TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE history (id INTEGER PRIMARY KEY AUTOINCREMENT, tab, summary, before, after);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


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
        return NONE_OF_THESE if self.labels is NOT_LABELLED else self.labels


class Change(NamedTuple):
    """New answers by their texts' keys, and new descriptions by class. None removes one."""

    answers: Mapping[str, Answer | None]
    classes: Mapping[str, str | None]


class LabelStore:
    """The answers and classes. A change is written to disk before it shows in the attributes.

    A change replaces the dictionaries `answers` and `classes` and never mutates them, so another
    thread can go on reading the ones that it has. Only one thread at a time may call the methods.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        rows = database.execute("SELECT key, text, labels, turn FROM answers")
        self.answers = {
            key: _as_answer(text, labels and json.loads(labels), turn)
            for key, text, labels, turn in rows
        }
        self.classes: dict[str, str] = dict(database.execute("SELECT * FROM classes"))
        (self._opened_at,) = database.execute("SELECT ifnull(max(id), 0) FROM history").fetchone()

    def label_space(self) -> LabelSpace:
        """The rules for a row's labels: several if they were turned on, or if a row has them."""
        has_several = any(len(answer.classes) > 1 for answer in self.answers.values())
        return label_space_for((), self.noted("multi_label") or has_several, allow_none=True)

    def apply(self, change: Change, summary: str, tab: str) -> None:
        """Make a change that `tab` can undo."""
        entry = tab, summary, _as_json(self._current(change)), _as_json(change)
        self._write(change, "INSERT INTO history VALUES (NULL, ?, ?, ?, ?)", entry)

    def note(self, name: str, value: Any, change: Change | None = None) -> None:
        """Keep a JSON value, and with it make a change that cannot be undone."""
        entry = name, _as_json(value)
        self._write(change or Change({}, {}), "INSERT OR REPLACE INTO notes VALUES (?, ?)", entry)

    def noted(self, name: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else default

    def can_undo(self, tab: str) -> bool:
        return self._latest(tab, "id") is not None

    def undo(self, tab: str) -> tuple[str, Change]:
        """Take back the tab's latest change, or else the latest from before this file was opened.

        Returns its summary, and the change that took it back.
        """
        latest = self._latest(tab, "id, summary, before, after")
        if latest is None:
            raise InputError("There is nothing to undo.")
        number, summary, before, after = latest[0], latest[1], *map(_from_json, latest[2:])
        forget = "DELETE FROM history WHERE id = ?", [number]
        in_use = class_counts(_merged(self.answers, before.answers)).keys()
        # A class that this change made stays if another tab has used it since.
        classes = {n: d for n, d in before.classes.items() if d is not None or n not in in_use}
        if self._current(after) != after or in_use - _merged(self.classes, classes).keys():
            self._write(Change({}, {}), *forget)
            raise InputError(f"This was changed again elsewhere, so it stays: {summary}.")
        self._write(reverse := Change(before.answers, classes), *forget)
        return summary, reverse

    def _latest(self, tab: str, columns: str) -> Any:
        query = f"SELECT {columns} FROM history WHERE tab = ? OR id <= ? ORDER BY id DESC LIMIT 1"
        return self._database.execute(query, [tab, self._opened_at]).fetchone()

    def _current(self, change: Change) -> Change:
        """The current values of the answers and classes that `change` would overwrite."""
        return Change(
            {key: self.answers.get(key) for key in change.answers},
            {name: self.classes.get(name) for name in change.classes},
        )

    def _write(self, change: Change, statement: str, arguments: Any) -> None:
        """The change and the statement, in one transaction."""
        with self._database as database:
            database.execute(statement, arguments)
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
        self.answers = _merged(self.answers, change.answers)
        self.classes = _merged(self.classes, change.classes)


def labelled(answers: Mapping[str, Answer]) -> dict[str, Answer]:
    """The answers that are not skips, the earliest first."""
    in_order = sorted(answers.items(), key=lambda pair: pair[1].turn)
    return {key: answer for key, answer in in_order if answer.labels is not NOT_LABELLED}


def class_counts(answers: Mapping[str, Answer]) -> Counter[str]:
    return Counter(name for answer in answers.values() for name in answer.classes)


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
            if version > _FORMAT:
                raise InputError(f"{path} is from a newer metacl; upgrade metacl")
            if not version:
                database.executescript(_SCHEMA)
            store = LabelStore(database)
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot read the labels in {path}: {error}") from None
        yield store


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in {**old, **new}.items() if value is not None}


def _as_json(value: Any) -> str:
    """`NOT_LABELLED` is stored as null."""
    return json.dumps(value, default=lambda _: None)


def _as_answer(text: str, labels: list[str] | None, turn: int) -> Answer:
    return Answer(text, NOT_LABELLED if labels is None else tuple(labels), turn)


def _from_json(content: str) -> Change:
    answers, classes = json.loads(content)
    return Change({key: each and _as_answer(*each) for key, each in answers.items()}, classes)
