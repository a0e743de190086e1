"""Choosing a collection's tasks, and holding out whole sources, as a config's `data` says."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from metacl.data.task_folder import TaskEntry, column_key
from metacl.data.tasks import TaskCollection, TaskSplits, balanced_sample
from metacl.errors import InputError, unknown
from metacl.training.config.schema import Data


def split_tasks(entries: Sequence[TaskEntry], data: Data) -> TaskSplits:
    """Split the tasks into training, validation and test. Only those that are used are read.

    The held-out sources depend neither on the seed nor on the keys that choose the training
    tasks, so runs that differ in those are judged on the same tasks.
    """
    group_of = _source_groups(entries, data.same_source)
    kept = _matching(_without(entries, data.leave_out), data.where, "data.where")
    kept = [replace(e, columns={**e.columns, "source": group_of[e.source]}) for e in kept]

    def named(wanted: int | list[str] | None) -> list[str]:
        names = wanted if isinstance(wanted, list) else []
        if missing := [name for name in names if name not in group_of]:
            raise unknown("source", missing[0], group_of)
        return [group_of[name] for name in names]

    listed = [named(data.train_sources), named(data.validation_sources), named(data.test_sources)]
    for source in {name for names in listed for name in names}:
        if sum(source in names for names in listed) > 1:
            raise InputError(f"the source {source!r} is in two of training, validation and test")

    def choose(key: str, among: list[TaskEntry]) -> list[TaskEntry]:
        wanted, sources = getattr(data, key), _in_fixed_order(among)
        if isinstance(wanted, int):
            free = [source for source in sources if not any(source in n for n in listed)]
            if wanted > len(free):
                raise InputError(f"data.{key} is {wanted}, and only {len(free)} are left")
            sources = free[:wanted]
        elif wanted is not None:
            if gone := [name for name in wanted if group_of[name] not in sources]:
                raise InputError(f"data.{key} names {gone[0]!r}, whose tasks are all left out")
            sources = named(wanted)
        return [entry for entry in among if entry.source in sources]

    test = choose("test_sources", kept)
    kept = [entry for entry in kept if entry not in test]
    validation = choose("validation_sources", kept)
    kept = [entry for entry in kept if entry not in validation and entry.weight]
    if not kept:
        raise InputError("no task is left to train on, once the others are held out")
    train = choose("train_sources", _matching(kept, data.train_where, "data.train_where"))

    weighted = [(_named_by(entries, pattern), factor) for pattern, factor in data.weights.items()]

    def read(part: list[TaskEntry]) -> TaskCollection:
        tasks = [entry.read() for entry in part]
        for names, factor in weighted:
            tasks = [
                replace(task, weight=task.weight * factor) if task.name in names else task
                for task in tasks
            ]
        if cap := data.rows_per_label:
            tasks = [replace(task, corpus=task.corpus.draw(cap, seed=0)[0]) for task in tasks]
        if cap := data.rows_per_task:
            tasks = [replace(task, corpus=balanced_sample(task.corpus, cap)) for task in tasks]
        return TaskCollection(tasks)

    return TaskSplits(read(train), read(validation) or None, read(test) or None)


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
