"""A session as the JSON that the page draws."""

import math
from typing import Any

from metacl.labelling.page.estimate import FEWEST_ROWS
from metacl.labelling.page.label_store import class_counts, labelled
from metacl.labelling.page.session import Session
from metacl.labels import NONE_OF_THESE, NOT_LABELLED

_ROWS_A_PAGE = 50
_CHARACTERS_IN_A_LIST = 400


def state(session: Session, tab: str, only_random: bool = False) -> dict[str, Any]:
    """All that the page shows, apart from the list of rows."""
    store, adviser, training = session.store, session.adviser, session.model
    counts, answers = (
        class_counts(session.store.answers),
        [each.labels for each in store.answers.values()],
    )
    estimate, shown = adviser.estimate, session.current(tab, only_random)
    return {
        "file": session.pool.table.path.name,
        "rows": len(session.pool.texts),
        "labelled": len(answers) - answers.count(NOT_LABELLED),
        "none": answers.count(NONE_OF_THESE),
        "skipped": answers.count(NOT_LABELLED),
        "label_space": store.label_space().kind,
        "can_undo": store.can_undo(tab),
        "classes": [
            {"name": name, "description": store.classes[name], "count": counts[name]}
            for name in sorted(store.classes, key=str.casefold)
        ],
        "row": shown and {**_row(session, shown[0]), "reason": shown[1]},
        "tested": adviser.tested,
        "fewest_tested": FEWEST_ROWS,
        "estimate": estimate and estimate._asdict(),
        "failure": adviser.failure,
        "training": {
            "folder": str(training.folder),
            "running": training.progress is not None,
            "progress": training.progress,
            "failure": training.failure,
            "has_model": training.predictor is not None,
            "rows": len(labelled(store.answers)),
            "changes": training.changes(),
        },
    }


def ranking(session: Session, text: str) -> dict[str, Any]:
    """Every class with its fit to the text, the likeliest first, and the fit of "none"."""
    fits, counts = session.adviser.guesses(text), class_counts(session.store.answers)
    names = sorted(session.store.classes, key=lambda n: (-fits.get((n,), -math.inf), -counts[n], n))
    return {
        "ranking": [{"name": name, "fit": fits.get((name,))} for name in names],
        "none_fit": fits.get(NONE_OF_THESE),
    }


def found_rows(session: Session, keys: list[str], start: int) -> dict[str, Any]:
    rows = [_row(session, key) for key in keys[start : start + _ROWS_A_PAGE]]
    for row in rows:
        if len(row["text"]) > _CHARACTERS_IN_A_LIST:
            row["text"] = row["text"][:_CHARACTERS_IN_A_LIST] + "…"
    return {"total": len(keys), "rows": rows}


def _row(session: Session, key: str) -> dict[str, Any]:
    answer = session.store.answers.get(key)
    return {
        "key": key,
        "text": session.text_of(key),
        "labels": answer.labels if answer and answer.labels is not NOT_LABELLED else None,
        "turn": answer and answer.turn,
    }
