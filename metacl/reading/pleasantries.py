"""What surrounds a request: greetings, small talk, sign-offs, signatures and footers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from metacl.labels import Labels
from metacl.reading.sentences import sentences_of
from metacl.text import comparable

_MOST_RECURRING, _MOST_ROWS = 200, 2000


def pleasantries_for(examples: Sequence[tuple[str, Labels]]) -> list[str]:
    """Model-written ones, and those of these examples, such as a firm's own footer.

    A sentence is one if it recurs in examples that have no class in common.
    """
    labels_of: dict[str, list[set[Any]]] = defaultdict(list)
    spelling: dict[str, str] = {}
    for text, labels in examples[:: 1 + len(examples) // _MOST_ROWS]:
        sentences = {comparable(each.text): each.text for each in sentences_of(text)}
        for key in sentences if labels and len(sentences) > 1 else ():
            labels_of[key].append(set(labels))
        spelling |= sentences
    recurring = [key for key, found in labels_of.items() if not set.intersection(*found)]
    recurring.sort(key=lambda key: -len(labels_of[key]))
    return [*usual_pleasantries(), *(spelling[key] for key in recurring[:_MOST_RECURRING])]


@cache
def usual_pleasantries() -> list[str]:
    file = Path(__file__).parents[1] / "starts" / "pleasantries.txt"
    return file.read_text(encoding="utf-8").splitlines()
