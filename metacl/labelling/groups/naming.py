"""Naming groups of texts by the words that set them apart."""

import math
from collections import Counter
from collections.abc import Sequence

from metacl.labelling.groups.vocabulary import LONGEST_WORD, words_of
from metacl.text import comparable

_WORDS_IN_A_NAME = 3
# A word that says this much less than the group's best would only pad the name.
_WEAKEST_WORD = 0.2


def names_of(groups: Sequence[Sequence[str]]) -> list[str]:
    """A different name for each group. Its texts come with the most typical first."""
    worded = [list(map(words_of, texts)) for texts in groups]
    everywhere = Counter(word for rows in worded for words in rows for word in words)
    total, uses, names = sum(map(len, groups)), Counter[str](), []
    for texts, rows in zip(groups, worded, strict=True):
        # In a script without spaces no two texts share a "word", so the typical text is the name.
        name = _name(rows, everywhere, total) or comparable(texts[0])[:LONGEST_WORD].strip()
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return names


def _name(rows: list[list[str]], everywhere: Counter[str], total: int) -> str:
    """The words that are common here and rarer elsewhere, in the order that the texts have them."""
    counts = Counter(word for words in rows for word in words)
    weights = {
        word: count * math.log((count * total) / (len(rows) * everywhere[word]))
        for word, count in counts.items()
        if count > 1
    }
    least = _WEAKEST_WORD * max([0, *weights.values()])
    chosen: list[str] = []
    for word in sorted(weights, key=lambda word: -weights[word]):
        is_a_form = any(word.startswith(other) or other.startswith(word) for other in chosen)
        if weights[word] > least and not is_a_form and len(chosen) < _WORDS_IN_A_NAME:
            chosen.append(word)

    def usual_place(word: str) -> float:
        return sum(words.index(word) / len(words) for words in rows if word in words) / counts[word]

    return " ".join(sorted(chosen, key=usual_place))
