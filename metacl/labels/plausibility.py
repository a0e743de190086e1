"""Refusing labels that look like no set of classes, before any slow work is spent on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from metacl.errors import InputError
from metacl.labels.rows import Labels
from metacl.labels.space import LabelSpace

# One example a class is a real job, so single rows alone prove nothing until there are very many.
MAX_SINGLE_ROW_CLASSES = 2000
MAX_SINGLE_ROW_NUMBERED_CLASSES = 500
# The id of a thread or of a customer has a few rows each.
MAX_SMALL_CLASSES, _ROWS_IN_A_SMALL_CLASS = 10_000, 4
_FEWEST_SUSPECT_CLASSES = _FEWEST_SUSPECT_ROWS = 8
_LIKE_IDS = "so they look like ids or texts, not classes; if each is a class, list them as classes"
_NEARLY_ALL = 0.9
_NAMES_CLASSES = re.compile(r"label|class|categor|intent|topic|target|tag|^y$", re.IGNORECASE)
_JSON_PIECE = re.compile(r"""^[\[{]\s*["'\[{]|["'\]}]\s*[\]}]$|^["'][^"']*["']\s*:""")
# As Java, PostgreSQL and R print a list.
_OTHER_LIST = re.compile(r'^[\[{][^\W\d][^,\]}]*+,[^\]}]*+[\]}]$|^c\(".*"\)$')
# Names may hold these for reasons of their own, as in "N/A", so they are never split unasked.
_DOUBTFUL_SEPARATOR = re.compile(r"[^\w\s.'-]+| and | - ")
_MOST_SEPARATORS_TRIED, _LONGEST_JOINED = 10, 200
_GAP = re.compile(r" |(?<=\W)(?=\W)")
_WORD = re.compile(r"[\w-]+")


class JoinedNames(NamedTuple):
    """Labels that seem to be several names each, with {label: its parts}."""

    separator: str
    parts: dict[str, list[str]]
    is_certain: bool


def check_classes(
    space: LabelSpace, rows: Iterable[tuple[str, Labels]], column: str = "label"
) -> None:
    """Raise `InputError` with the likely cause. The classes of `space` are trusted.

    Args:
        rows: each labelled row's text and labels.
        column: the name of the column that the labels came from.
    """
    rows, known = list(rows), {*space.classes, *map(str, space.classes)}
    counts = Counter(label for _, labels in rows for label in labels if label not in known)
    for label in counts:
        if isinstance(label, str) and _is_notation(label):
            raise InputError(
                f"the label {label!r:.60} looks like a piece of JSON, and not a class; give each "
                "row a name or a list of names"
            )
    are_everywhere = len(counts) > 1 and min(counts.values()) == len(rows)
    if are_everywhere and len(rows) >= _FEWEST_SUSPECT_ROWS and not known:
        raise InputError(
            f"every row has the same labels, {list(counts)!r:.60}; if they stand for a 0 or a 1 "
            "for each class, save them as plain numbers"
        )
    _refuse_single_rows(counts, len({text for text, _ in rows}), column)
    if len(counts) > max(MAX_SMALL_CLASSES, counts.total() / _ROWS_IN_A_SMALL_CLASS):
        raise InputError(f"{len(counts):,} labels have only {len(rows):,} rows, {_LIKE_IDS}")
    if joined := joined_names(space, [labels for _, labels in rows]):
        raise InputError(
            f"labels such as {next(iter(joined.parts))!r:.60} look like several names joined by "
            f"{joined.separator!r}; join them with ';', or if that is one name, list it among the "
            "classes"
        )


def may_hide_joined_names(space: LabelSpace, rows: Sequence[Labels]) -> bool:
    """Whether no row has several labels though it may, and some new label has several words."""
    new = {str(name) for labels in rows for name in labels} - set(map(str, space.classes))
    lacks_several = bool(space.other_separators) and all(len(labels) < 2 for labels in rows)
    return lacks_several and not all(map(_WORD.fullmatch, new))


def _is_notation(label: str) -> bool:
    return bool(_JSON_PIECE.search(label) or _OTHER_LIST.search(label))


def _refuse_single_rows(counts: Counter[Any], distinct_texts: int, column: str) -> None:
    singles = [str(label) for label, count in counts.items() if count == 1]
    if len(singles) < max(_FEWEST_SUSPECT_CLASSES, _NEARLY_ALL * len(counts)):
        return
    start = f"{len(singles):,} labels have one row each, such as {singles[0]!r:.40}"
    limit = MAX_SINGLE_ROW_CLASSES
    if all(any(map(str.isdigit, label)) for label in singles):
        limit = MAX_SINGLE_ROW_NUMBERED_CLASSES if _NAMES_CLASSES.search(column) else 0
    if len(singles) > limit:
        raise InputError(f"{start}, {_LIKE_IDS}")
    if 2 * distinct_texts <= len(singles) and all(" " in label for label in singles[:3]):
        raise InputError(f"{start}, while the texts repeat; are texts and labels swapped?")


def joined_names(space: LabelSpace, rows: Sequence[Labels]) -> JoinedNames | None:
    """Find labels that another tool's separator joins, in a space where a row may have several."""
    if not space.other_separators:
        return None
    known = set(map(str, space.classes))
    names = dict.fromkeys(name for labels in rows for name in labels if isinstance(name, str))
    if any(map(_is_notation, names)):
        return None
    has_own_separator = any(len(labels) > 1 for labels in rows)
    marks = Counter(mark for name in names for mark in _DOUBTFUL_SEPARATOR.findall(name))
    doubtful = [*dict(marks.most_common(_MOST_SEPARATORS_TRIED)), " "]
    usual = list(space.other_separators)
    for separator in usual if has_own_separator else usual + doubtful:
        whole = [name for name in known if separator in name and separator in usual]
        split = _split(names, separator, whole)
        parts = {name: own for name, own in split.items() if len(own) > 1 and all(own)}
        if separator in usual and not any(map(all, split.values())):
            # Every label has the separator at an end too, as in "|late|fee|".
            parts = {name: list(filter(None, own)) for name, own in split.items()}
        parts = {name: own for name, own in parts.items() if name not in known}
        alone = (names.keys() | known) - parts.keys()
        if has_own_separator or separator not in usual:
            # SharePoint joins with ";#", which leaves a "#" before each later name.
            parts |= {name: own[1:] for name, own in split.items() if own[1:] and not own[0]}
            sure = {n: own for n, own in parts.items() if alone.issuperset(own) and n not in known}
            if sure:
                return JoinedNames(separator, sure, is_certain=False)
            continue
        seen_in = _where_seen(parts, alone)
        if any(len(places) > 1 for places in seen_in.values()):
            # Parts that always come together, as in "Fees, tax", may well be one name.
            is_certain = len(set(map(frozenset, seen_in.values()))) == len(seen_in)
            is_doubtful = separator == "," and _has_a_phrase(parts.values(), alone)
            return JoinedNames(separator, parts, is_certain and not is_doubtful)
    return None if has_own_separator else _run_together(names.keys() - known, names.keys() | known)


def _has_a_phrase(joined: Collection[list[str]], alone: set[str]) -> bool:
    """Whether a part that starts no label follows one that ends none, as in "Yes, it was"."""
    firsts, lasts = (alone.union(own[end] for own in joined if own) for end in (0, -1))
    pairs = (pair for own in joined for pair in pairwise(own))
    return any(
        a not in lasts and b not in firsts and b.islower() and a[:2].istitle() for a, b in pairs
    )


def _run_together(new: set[str], names: set[str]) -> JoinedNames | None:
    """A label that is two others with a space or nothing between, as in "<late><fee>"."""
    for name in sorted(name for name in new if len(name) <= _LONGEST_JOINED):
        for gap in _GAP.finditer(name):
            if names.issuperset(parts := [name[: gap.start()], name[gap.end() :]]):
                between = gap[0] or parts[0][-1] + parts[1][0]
                return JoinedNames(between, {name: parts}, is_certain=False)
    return None


def _split(names: Iterable[str], separator: str, whole: list[str]) -> dict[str, list[str]]:
    """Each name's parts. The `whole` names hold the separator, as a form's choice may, and stay."""
    kept = "".join(f" *{re.escape(name)} *|" for name in sorted(whole, key=len, reverse=True))
    part = re.compile(f"({kept}.*?){re.escape(separator)}", re.DOTALL)
    return {name: [own.strip() for own in part.findall(name + separator)] for name in names}


def _where_seen(parts: dict[str, list[str]], alone: set[str]) -> dict[str, set[str]]:
    """For each part, the labels that it occurs in."""
    seen_in: dict[str, set[str]] = defaultdict(set)
    for name, own in parts.items():
        for part in own:
            seen_in[part] |= {name, part} if part in alone else {name}
    return seen_in


def combinations_among(space: LabelSpace, classes: Collection[Any]) -> list[str]:
    """Where a row has one label, the names that hold ";" or join the names of other classes."""
    if space.other_separators:
        return []
    names, found = {name for name in classes if isinstance(name, str)}, []
    for name in sorted(names):
        parts = {part.strip() for part in re.split("[,#|]", name)}
        if ";" in name.strip(";") or (len(parts) > 1 and parts <= names):
            found.append(name)
    return found
