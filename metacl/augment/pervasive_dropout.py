"""Pervasive dropout (Sennrich et al., 2016)."""

from random import Random

from metacl.augment.technique import Technique
from metacl.augment.words import Word


class PervasiveDropout(Technique):
    """Drops each word with a probability equal to the augmentation temperature.

    At least one word is always kept.
    """

    def edit(self, words: list[Word], temperature: float, random: Random) -> list[Word]:
        return drop_words(words, temperature, random)


def drop_words(words: list[Word], probability: float, random: Random) -> list[Word]:
    kept = [word for word in words if word.is_entity or random.random() >= probability]
    if any(word.core or word.is_entity for word in kept):
        return kept
    # Punctuation alone would say nothing about the class.
    return [random.choice([word for word in words if word.core] or words)]
