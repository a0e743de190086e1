"""Split a text into words, keeping entities whole, and join edited words into a text again."""

import re
import unicodedata
from typing import NamedTuple

from metacl.text import SpannedText, spans_of

# Some scripts put no spaces between words, and finding their words would take a dictionary.
# A character of Kana or Han counts as a word, and so does roughly a syllable of the others.
_KANA_AND_HAN = "\u3041-\u3096\u30a1-\u30fa\uff66-\uff9d\u3400-\u9fff\U00020000-\U0003ffff"
_THAI_AND_LAO = "\u0e01-\u0e30\u0e32\u0e33\u0e40-\u0e46\u0e81-\u0eb0\u0eb2\u0eb3\u0ebd-\u0ec6"
_VOWELS_BEFORE = "\u0e40-\u0e44\u0ec0-\u0ec4"
_VOWELS_AFTER = "\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3"
_KHMER_AND_MYANMAR = "\u1780-\u17b3\u1000-\u102a"
_STACKERS = "\u17d2\u1039"  # each puts the next consonant under the one before it
_TIBETAN = "\u0f40-\u0fbc"
_UNSPACED = _KANA_AND_HAN + _THAI_AND_LAO + _KHMER_AND_MYANMAR + _TIBETAN
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_MARK = r"[^\w\s]"  # an accent, a vowel sign or punctuation
_WORD = re.compile(
    rf"[{_TIBETAN}]+(?:(?![{_TIBETAN}]){_MARK})*"
    rf"|[{_VOWELS_BEFORE}]?[{_UNSPACED}]"
    rf"(?:[{_STACKERS}][{_KHMER_AND_MYANMAR}]|[{_VOWELS_AFTER}]|{_MARK})*"
    rf"|[^\s{_UNSPACED}]+"
)


class Word(NamedTuple):
    """A word, with the white space before it and the punctuation on either side of its core.

    An entity, with any characters attached to it, is one word, and `entity_at` is that word's
    offset in the original text. Entities and words that are all punctuation have an empty `core`.
    """

    gap: str = ""
    opening: str = ""
    core: str = ""
    closing: str = ""
    entity_at: int | None = None

    @property
    def text(self) -> str:
        return self.opening + self.core + self.closing

    @property
    def is_entity(self) -> bool:
        return self.entity_at is not None

    def with_core(self, core: str) -> "Word":
        return self._replace(core=core)


def split_words(text: str) -> list[Word]:
    """The words of a text, in order."""
    spans = spans_of(text)
    masked = text
    for start, end in spans:
        # Mask each entity with letters, so that the pattern cannot split it.
        masked = masked[:start] + "x" * (end - start) + masked[end:]

    words: list[Word] = []
    previous_end = 0
    for match in _WORD.finditer(masked):
        start, end = match.span()
        gap = text[previous_end:start] if words else ""
        if any(start <= entity_start < end for entity_start, _ in spans):
            words.append(Word(gap, opening=text[start:end], entity_at=start))
        else:
            words.append(Word(gap, *_peel_punctuation(match.group())))
        previous_end = end
    return words


def join_words(words: list[Word], original: str) -> str:
    """Join the words into a text, and move the original's entity spans to their new positions."""
    old_spans = spans_of(original)
    spans = list(old_spans)
    # White space at either end is kept, unless an entity's word already holds it.
    first = min([len(original) - len(original.lstrip()), *(start for start, _ in old_spans)])
    last = max([len(original.rstrip()), *(end for _, end in old_spans)])

    content = original[:first]
    for position, word in enumerate(words):
        if position:
            content += _gap_between(words[position - 1], word)
        if word.entity_at is not None:
            shift = len(content) - word.entity_at
            for index, (start, end) in enumerate(old_spans):
                if 0 <= start - word.entity_at < len(word.text):
                    spans[index] = (start + shift, end + shift)
        content += word.text
    content += original[last:]
    return SpannedText(content, spans) if isinstance(original, SpannedText) else content


def _gap_between(left: Word, right: Word) -> str:
    if right.gap:
        return right.gap
    return "" if _UNSPACED_CHARACTER.search(left.text + right.text) else " "


def _peel_punctuation(token: str) -> tuple[str, str, str]:
    start, end = 0, len(token)
    while start < end and _is_punctuation(token[start]):
        start += 1
    while start < end and _is_punctuation(token[end - 1]):
        end -= 1
    return token[:start], token[start:end], token[end:]


def _is_punctuation(character: str) -> bool:
    # Not `isalnum`, which would cut accents and Indic vowel signs off their letters.
    return unicodedata.category(character)[0] in "PS"
