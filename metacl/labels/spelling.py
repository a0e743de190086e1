"""Labels that are spelled almost alike."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable

from metacl.errors import warn

# Not the zero-width joiner and non-joiner, which change how letters and emoji look.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])")


def as_seen(label: str) -> str:
    """The label in NFC form, without extra spaces or invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", label)).split())


def folded_label(label: object) -> str:
    """A label as it is compared with another's spelling. pandas can make -1 into -1.0."""
    is_whole = isinstance(label, float) and label.is_integer()
    return as_seen(str(label).removesuffix(".0") if is_whole else str(label)).casefold()


def warn_of_similar_labels(
    labels: Iterable[Hashable], known: Iterable[Hashable] = (), place: object = None
) -> None:
    """Name the labels that differ only in case, spacing, or a final "." or ".0".

    Given `known` classes, it names only the groups that have a new label.
    """
    classes = dict.fromkeys(known)
    groups = defaultdict(list)
    for label in classes | dict.fromkeys(labels):
        if isinstance(label, str):
            groups[_loosely(label)].append(label)
    similar = [
        label
        for group in groups.values()
        if len(group) > 1 and group[-1] not in classes
        for label in group
    ]
    if similar:
        start = f"{place}: " if place else ""
        names = ", ".join(f"{label!r:.60}" for label in similar[:10])
        warn(f"{start}labels that are spelled almost alike are separate classes: {names}")


def _loosely(label: str) -> str:
    label = unicodedata.normalize("NFKC", as_seen(label)).casefold().replace("\ufe0f", "")
    return re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", _BETWEEN_WORDS.sub("", label))
