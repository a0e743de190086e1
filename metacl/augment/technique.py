"""What an augmenter is, and the steps that the bundled ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from random import Random

from metacl.augment.words import Word, join_words, split_words
from metacl.errors import InputError

# A pure function from (text, augmentation temperature, seed) to a text.
Augmenter = Callable[[str, float, int], str]


class Technique(ABC):
    """An augmenter that edits a text's words and leaves its entities alone."""

    def __call__(self, text: str, temperature: float, seed: int) -> str:
        if not 0 <= temperature <= 1:
            raise InputError(f"the augmentation temperature must be from 0 to 1, not {temperature}")
        if temperature == 0 or not (words := split_words(text)):
            return text
        # The text is part of the seed, so that texts with the same seed are not all edited in the
        # same places.
        random = Random(f"{seed} {text}".encode(errors="surrogatepass"))
        return join_words(self.edit(words, temperature, random), text)

    @abstractmethod
    def edit(self, words: list[Word], temperature: float, random: Random) -> list[Word]:
        """Return the edited words. There must be at least one, and entities must be unchanged."""
