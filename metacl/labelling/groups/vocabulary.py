"""The words of texts, by which groups are told apart and named."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from metacl.numerics import unit_length
from metacl.text import comparable

LONGEST_WORD = 30
_CHARACTERS_READ = 1000
_MOST_WORDS = 1000


class CommonWords:
    """Vectors of the commonest words of a sample, centred on that sample.

    A word weighs more if the texts that have it are alike, so "the" weighs next to nothing in any
    language. `directions` [N, D] are the sample's centred embeddings at length 1.
    """

    def __init__(self, sample: Sequence[str], directions: np.ndarray) -> None:
        counts = Counter(word for text in sample for word in words_of(text))
        common = [word for word, count in counts.most_common(_MOST_WORDS) if count > 1]
        self._columns = {word: column for column, word in enumerate(common)}
        marks = self._marks(sample)
        uses = marks.sum(0)
        # The mean cosine between two texts that have the word.
        likeness = (np.square(marks.T @ directions).sum(1) - uses) / (uses * (uses - 1))
        self._weights = np.sqrt(likeness.clip(min=0))
        self._centre = unit_length(marks * self._weights).mean(0)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """[N, W]"""
        return unit_length(self._marks(texts) * self._weights) - self._centre

    def _marks(self, texts: Sequence[str]) -> np.ndarray:
        marks = np.zeros((len(texts), len(self._columns)), np.float32)
        for row, text in zip(marks, texts, strict=True):
            row[[self._columns[word] for word in words_of(text) if word in self._columns]] = 1
        return marks


def words_of(text: str) -> list[str]:
    """A text's distinct words. A pattern with `\\w` would split at the vowel marks of Hindi."""
    plain = comparable(text[:_CHARACTERS_READ]).replace("’", "'")
    spaced = "".join(c if c == "'" or unicodedata.category(c)[0] in "LMN" else " " for c in plain)
    words = dict.fromkeys(word.strip("'") for word in spaced.split())
    return [word for word in words if 1 < len(word) <= LONGEST_WORD and not word.isdigit()]
