"""Substitution of WordNet synonyms (Zhang et al., 2015)."""

from random import Random

from metacl.augment.technique import Technique
from metacl.augment.wordnet import require_wordnet, synonyms
from metacl.augment.words import Word


class WordNetSubstitution(Technique):
    """Replaces words by synonyms, each with a probability equal to the augmentation temperature.

    Each synonym is half as likely as the one before it, since WordNet lists common senses first.
    """

    def __init__(self) -> None:
        require_wordnet()

    def edit(self, words: list[Word], temperature: float, random: Random) -> list[Word]:
        return [
            _substitute(word, random) if random.random() < temperature else word for word in words
        ]


def _substitute(word: Word, random: Random) -> Word:
    candidates = synonyms(word.core)
    if not candidates:
        return word
    weights = [0.5**rank for rank in range(len(candidates))]
    return word.with_core(random.choices(candidates, weights)[0])
