"""Choosing a collection's tasks, and holding out whole sources, as a config's `data` says."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from metacl.data import Splits
from metacl.data.task_folder import TaskEntry, column_key
from metacl.data.tasks import Task, TaskCollection, balanced_sample
from metacl.errors import InputError, unknown
from metacl.training.config.data_keys import Data


def split_tasks(entries: Sequence[TaskEntry], data: Data) -> Splits[TaskCollection]:
    """Split the tasks into training, validation and test. Only those that are used are read.

    The held-out sources depend neither on the seed nor on the keys that choose the training
    tasks, so runs that differ in those are judged on the same tasks.
    """
    group_of = _source_groups(entries, data.same_source)
    left = _matching(_without(entries, data.leave_out), data.where, "data.where")
    left = [replace(e, columns={**e.columns, "source": group_of[e.source]}) for e in left]
    listed_for = _listed_sources(data, group_of)

    test = _choose("test_sources", data.test_sources, left, listed_for)
    left = [entry for entry in left if entry not in test]
    validation = _choose("validation_sources", data.validation_sources, left, listed_for)
    left = [entry for entry in left if entry not in validation and entry.weight]
    if not left:
        raise InputError("no task is left to train on, once the others are held out")
    train = _matching(left, data.train_where, "data.train_where")
    if data.train_sources is not None:
        train = _choose("train_sources", data.train_sources, train, listed_for)

    factors = [(_named_by(entries, pattern), factor) for pattern, factor in data.weights.items()]
    parts = [
        TaskCollection(_read(entry, factors, data) for entry in part)
        for part in (train, validation, test)
    ]
    return Splits(parts[0], parts[1] or None, parts[2] or None)


def _listed_sources(data: Data, group_of: dict[str, str]) -> dict[str, str]:
    """For each source that the config names, the key that names it."""
    listed_for: dict[str, str] = {}
    for key in ("train_sources", "validation_sources", "test_sources"):
        wanted = getattr(data, key)
        for name in wanted if isinstance(wanted, list) else []:
            if name not in group_of:
                raise unknown("source", name, group_of)
            if listed_for.setdefault(group_of[name], key) != key:
                raise InputError(f"the source {name!r} is in two of training, validation and test")
    return listed_for


def _choose(
    key: str, wanted: int | list[str], among: list[TaskEntry], listed_for: dict[str, str]
) -> list[TaskEntry]:
    """The tasks of the sources that `key` names, or of that many sources that no key names."""
    present = _in_fixed_order(among)
    if isinstance(wanted, int):
        sources = [source for source in present if source not in listed_for][:wanted]
        if len(sources) < wanted:
            raise InputError(f"data.{key} is {wanted}, and only {len(sources)} are left")
    else:
        sources = [source for source in listed_for if listed_for[source] == key]
        if gone := [source for source in sources if source not in present]:
            raise InputError(f"data.{key} names {gone[0]!r}, whose tasks are all left out")
    return [entry for entry in among if entry.source in sources]


def _read(entry: TaskEntry, factors: list[tuple[set[str], float]], data: Data) -> Task:
    task = entry.read()
    corpus = task.corpus
    if data.rows_per_label:
        corpus = corpus.draw(data.rows_per_label, seed=0)[0]
    if data.rows_per_task:
        corpus = balanced_sample(corpus, data.rows_per_task)
    own_factors = [factor for names, factor in factors if task.name in names]
    return replace(task, corpus=corpus, weight=math.prod(own_factors, start=task.weight))


def _source_groups(entries: Sequence[TaskEntry], groups: list[list[str]]) -> dict[str, str]:
    """Each source's group, which goes by the name of its first member."""
    group_of = {entry.source: entry.source for entry in entries}
    for group in groups:
        if missing := [source for source in group if source not in group_of]:
            raise unknown("source", missing[0], group_of)
        joined = [group_of[source] for source in group]
        group_of = {name: joined[0] if old in joined else old for name, old in group_of.items()}
    return group_of


def _without(entries: Sequence[TaskEntry], patterns: list[str]) -> list[TaskEntry]:
    unwanted = {name for pattern in patterns for name in _named_by(entries, pattern)}
    return [entry for entry in entries if entry.name not in unwanted]


def _named_by(entries: Sequence[TaskEntry], pattern: str) -> set[str]:
    """The tasks whose own name or whose source matches the pattern."""
    names = {name for entry in entries for name in (entry.name, entry.source)}
    matches = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
    if not matches:
        raise unknown("task or source", pattern, names)
    return {entry.name for entry in entries if matches & {entry.name, entry.source}}


def _matching(entries: list[TaskEntry], where: Mapping[str, Any], key: str) -> list[TaskEntry]:
    columns = {column for entry in entries for column in entry.columns}
    for column, wanted in where.items():
        if wanted is None:
            continue
        if column_key(column) not in columns:
            raise unknown("column of the tasks' index", column, columns)
        values = {str(value).lower() for value in (wanted if type(wanted) is list else [wanted])}
        entries = [e for e in entries if e.columns.get(column_key(column), "").lower() in values]
        if not entries:
            raise InputError(f"{key}: no task is left whose {column} is {wanted!r}")
    return entries


def _in_fixed_order(entries: Sequence[TaskEntry]) -> list[str]:
    """The sources, sorted by a hash of their names, so that adding one reorders no others."""
    sources = {entry.source for entry in entries}
    return sorted(sources, key=lambda source: hashlib.sha256(source.encode()).digest())
