"""SwitchOut (Wang et al., 2018)."""

from collections.abc import Sequence
from random import Random

from metacl.augment.technique import Technique
from metacl.augment.words import Word
from metacl.errors import InputError


class SwitchOut(Technique):
    """Replaces words by random ones from the vocabulary.

    Each word is replaced with a probability equal to the augmentation temperature.
    """

    def __init__(self, vocabulary: Sequence[str]) -> None:
        if isinstance(vocabulary, str):
            raise InputError("SwitchOut's vocabulary must be a list of words, not one string")
        # Sorted, so that the order and repeats of the input do not affect the draws.
        self.vocabulary = sorted({word.strip() for word in vocabulary} - {""})
        if not self.vocabulary:
            raise InputError("SwitchOut's vocabulary has no words")

    def edit(self, words: list[Word], temperature: float, random: Random) -> list[Word]:
        return [
            word.with_core(random.choice(self.vocabulary))
            if word.core and random.random() < temperature
            else word
            for word in words
        ]
