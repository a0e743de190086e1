"""Splitting a text into sentences, also where its writer did not mark them."""

import math
import re
from typing import NamedTuple

SENTENCE_END = re.compile(r"[.!?…؟।][\"')”’]*\s|[\n。！？]")
# A capitalised word in running text, as in "where is my card Kind regards".
_LIKELY_START = re.compile(r"(?<=[a-z0-9,]) (?=[A-Z][a-z']+(?:,| [a-z]))")
_MOST_WORDS, _WORDS_IN_A_SLICE = 30, 6


class Sentence(NamedTuple):
    """`is_marked` says whether a full stop or a line break comes before it, and not a guess."""

    text: str
    is_marked: bool


def sentences_of(text: str) -> list[Sentence]:
    """All of the text but its outer spaces. A long run of words with no mark is cut into slices."""
    ends = [match.end() for match in SENTENCE_END.finditer(text)]
    sentences = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        guesses = _LIKELY_START.split(text[start:end].strip())
        parts = [part for guess in guesses if guess for part in _sliced(guess)]
        sentences += [Sentence(part, number == 0) for number, part in enumerate(parts)]
    return sentences


def _sliced(run: str) -> list[str]:
    words = run.split()
    if len(words) <= _MOST_WORDS:
        return [run]
    starts = range(0, len(words), _WORDS_IN_A_SLICE)
    return [" ".join(words[start : start + _WORDS_IN_A_SLICE]) for start in starts]


def at_most(sentences: list[Sentence], count: int) -> list[Sentence]:
    """The same text, with neighbours joined if the sentences are more than `count`."""
    step = max(1, math.ceil(len(sentences) / count))
    groups = [sentences[start : start + step] for start in range(0, len(sentences), step)]
    return [Sentence(joined(group), group[0].is_marked) for group in groups]


def joined(sentences: list[Sentence]) -> str:
    return " ".join(sentence.text for sentence in sentences)


def size_of(text: str) -> int:
    """A text's bytes, which say about as much in any script."""
    return len(text.encode())
