"""A session as the JSON that the page draws."""

import math
from collections.abc import Sequence
from typing import Any

from metacl.labelling.page.actions import ShownRow, Tab, class_versions, row_version
from metacl.labelling.page.estimate import FEWEST_ROWS
from metacl.labelling.page.label_store import Step, class_counts, labelled
from metacl.labelling.page.session import Session
from metacl.labels import NONE_OF_THESE, NOT_LABELLED

_CHARACTERS_IN_A_LIST = 400
_MOST_GROUPS = 100
Json = dict[str, Any]


def state(session: Session, tab: Tab) -> Json:
    """All that the page shows, apart from the list of rows."""
    store, adviser, pool = session.store, session.adviser, session.pool
    rows, counts = labelled(store.answers), class_counts(store.answers)
    in_the_file = sum(key in pool.texts for key in rows)
    estimate, shown, versions = adviser.estimate, session.row_for(tab), class_versions(store)
    return {
        "file": pool.table.path.name,
        "rows": len(pool.texts),
        "labelled": in_the_file,
        "labelled_elsewhere": len(rows) - in_the_file,
        "none": sum(answer.labels == NONE_OF_THESE for answer in rows.values()),
        "skipped": len(store.answers) - len(rows),
        "label_space": store.label_space().kind,
        "undo": _step(tab.to_undo()),
        "redo": _step(tab.to_redo()),
        "classes": [
            {"name": name, "description": words, "count": counts[name], "version": versions[name]}
            for name, words in sorted(store.classes.items(), key=lambda pair: pair[0].casefold())
        ],
        "row": shown and _row_with_guesses(session, shown),
        "groups": _groups(session),
        "tested": adviser.tested,
        "fewest_tested": FEWEST_ROWS,
        "estimate": estimate and estimate._asdict(),
        "failure": adviser.failure,
        "training": _training(session),
    }


def found_rows(session: Session, keys: list[str], listed: Sequence[str], count: int) -> Json:
    """The first `count` of the rows that were found. Those `listed` already keep their order."""
    found = set(keys)
    in_order = dict.fromkeys([*(key for key in listed if key in found), *keys])
    return {"total": len(keys), "rows": _listed(session, list(in_order)[:count])}


def _listed(session: Session, keys: Sequence[str]) -> list[Json]:
    rows = [_row(session, key) for key in keys]
    for row in rows:
        if len(row["text"]) > _CHARACTERS_IN_A_LIST:
            row["text"] = row["text"][:_CHARACTERS_IN_A_LIST] + "…"
    return rows


def _groups(session: Session) -> list[Json] | None:
    """Without those whose typical rows have a class, so an accepted group goes at once."""
    if (groups := session.adviser.groups) is None:
        return None
    classed = {key for key, answer in session.store.answers.items() if answer.classes}
    offered = [group for group in groups if classed.isdisjoint(group.typical)]
    return [
        {"name": name, "size": size, "rows": _listed(session, typical)}
        for name, size, typical in offered[:_MOST_GROUPS]
    ]


def _training(session: Session) -> Json:
    model, store = session.model, session.store
    changed_rows, changed_classes = model.changes()
    without_rows = store.classes.keys() - class_counts(store.answers).keys()
    learnable = model.learnable_classes()
    return {
        "folder": str(model.folder),
        "running": model.progress is not None,
        "progress": model.progress,
        "failure": model.failure,
        "has_model": model.predictor is not None,
        "version": str(model.version),
        "changed_rows": changed_rows,
        "changed_classes": changed_classes,
        "changed_label_space": model.has_other_label_space(),
        "only_named": sorted(without_rows & learnable.keys()),
        "left_out": sorted(without_rows - learnable.keys()),
    }


def _row_with_guesses(session: Session, shown: ShownRow) -> Json:
    """With every class and its fit to the text, the likeliest first, and the fit of "none"."""
    row, store = _row(session, shown.key), session.store
    fits, counts = session.adviser.guesses(row["text"]), class_counts(store.answers)
    names = sorted(store.classes, key=lambda n: (-fits.get((n,), -math.inf), -counts[n], n))
    return row | {
        "reason": shown.reason,
        "ranking": [{"name": name, "fit": fits.get((name,))} for name in names],
        "none_fit": fits.get(NONE_OF_THESE),
    }


def _row(session: Session, key: str) -> Json:
    answer = session.store.answers.get(key)
    labels = answer.labels if answer else NOT_LABELLED
    return {
        "key": key,
        "text": session.text_of(key),
        "labels": None if labels is NOT_LABELLED else labels,
        "skipped": answer is not None and labels is NOT_LABELLED,
        "version": row_version(answer),
    }


def _step(step: Step | None) -> Json | None:
    return step and {"id": step.id, "summary": step.summary}
