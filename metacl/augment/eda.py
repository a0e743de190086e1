"""Easy data augmentation (Wei and Zou, 2019)."""

from collections.abc import Sequence
from random import Random

from metacl.augment.pervasive_dropout import drop_words
from metacl.augment.technique import Technique
from metacl.augment.wordnet import require_wordnet, synonyms
from metacl.augment.words import Word
from metacl.errors import InputError, unknown


def _edit_count(words: list[Word], temperature: float) -> int:
    # The 1e-9 is for products such as 0.58 * 50, which fall just short of a whole number.
    return max(1, int(temperature * len(words) + 1e-9))


def _replace_synonyms(words: list[Word], temperature: float, random: Random) -> list[Word]:
    places = [place for place, word in enumerate(words) if synonyms(word.core)]
    edited = list(words)
    for place in random.sample(places, min(len(places), _edit_count(words, temperature))):
        edited[place] = words[place].with_core(random.choice(synonyms(words[place].core)))
    return edited


def _insert_synonyms(words: list[Word], temperature: float, random: Random) -> list[Word]:
    sources = [found for word in words if (found := synonyms(word.core.lower()))]
    if not sources:
        return words
    edited = list(words)
    for _ in range(_edit_count(words, temperature)):
        synonym = random.choice(random.choice(sources))
        edited.insert(random.randint(0, len(edited)), Word(gap=" ", core=synonym))
    return edited


def _swap_words(words: list[Word], temperature: float, random: Random) -> list[Word]:
    places = [place for place, word in enumerate(words) if word.core]
    if len(places) < 2:
        return words
    edited = list(words)
    for _ in range(_edit_count(words, temperature)):
        first, second = random.sample(places, 2)
        edited[first], edited[second] = (
            edited[first].with_core(edited[second].core),
            edited[second].with_core(edited[first].core),
        )
    return edited


_OPERATIONS = {
    "replace": _replace_synonyms,
    "insert": _insert_synonyms,
    "swap": _swap_words,
    "delete": drop_words,
}


class EDA(Technique):
    """Applies one of the operations, drawn anew for each call.

    At augmentation temperature t on n words, `replace` (a word by a synonym), `insert` (a synonym,
    anywhere) and `swap` (two words) act max(1, floor(t n)) times, and `delete` drops each word with
    probability t. Only the first two need WordNet.
    """

    def __init__(self, operations: Sequence[str] = tuple(_OPERATIONS)) -> None:
        self.operations = (operations,) if isinstance(operations, str) else tuple(operations)
        if not self.operations:
            raise InputError(f"EDA needs at least one of the operations {', '.join(_OPERATIONS)}")
        for name in self.operations:
            if name not in _OPERATIONS:
                raise unknown("EDA operation", name, _OPERATIONS)
        if "replace" in self.operations or "insert" in self.operations:
            require_wordnet()

    def edit(self, words: list[Word], temperature: float, random: Random) -> list[Word]:
        return _OPERATIONS[random.choice(self.operations)](words, temperature, random)
