"""Noticing texts that are not in English, with py3langid."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import filterfalse
from typing import Any, Self

from metacl.errors import warn

# Words that are common in English and rare in other languages. A sentence with enough of them is
# taken to be English, so that the identifier, which takes a second to load, is seldom needed.
_ENGLISH_WORD = re.compile(
    r"\b(?:the|and|you|your|that|this|with|what|how|why|where|when|which|have|from|for|not|are"
    r"|can|it|my|please|does|would|there|about|they|of|if|get|need|been|were|its|i'm|is\s+a)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]{2,}")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f]{2}")
# Another language must be this many times as likely as English, because short English texts often
# score slightly higher as another language.
_LEAST_ODDS = 25
_FEWEST_WORDS, _MOST_CHARACTERS = 4, 500
_SAMPLE, _FOREIGN_SHARE, _FEWEST_WORDS_TOGETHER = 300, 0.15, 12
_MOST_IDENTIFIED = 5000
_SENTENCE_END = re.compile(r"[\n。！？]|[.!?]\s")
_ENGLISH_SHARE_OF_WORDS, _LEAST_FOREIGN_SHARE_OF_BYTES = 0.15, 1 / 3


def foreign_language(text: str) -> str | None:
    """The ISO 639 code of a text's language if that is clearly not English."""
    doubtful = _doubtful_part(text)
    return _identified(doubtful) if doubtful else None


def foreign_language_of_file(texts: Sequence[str]) -> str | None:
    """The commonest other language, if a good share of the texts are not in English."""
    sample = [text[:_MOST_CHARACTERS] for text in texts[:: 1 + len(texts) // _SAMPLE]]
    found = list(filter(None, map(foreign_language, sample)))
    if found and len(found) >= _FOREIGN_SHARE * len(sample):
        return max(sorted(set(found)), key=found.count)
    # Very short texts cannot be identified one by one, so try them joined together.
    rests = list(map(_without_english, sample))
    words, english = _WORD.findall(" ".join(rests)), rests.count("")
    if len(words) >= _FEWEST_WORDS_TOGETHER and english < _FOREIGN_SHARE * len(sample):
        return _identified(" ".join(words))
    return None


class ForeignTexts:
    """Counts the texts that are not in English, for one warning."""

    def __init__(self) -> None:
        self.total, self.first, self._left = 0, "", _MOST_IDENTIFIED

    def count(self, texts: Sequence[str]) -> Self:
        for text in texts:
            if self._left and (doubtful := _doubtful_part(text)):
                self._left -= 1
                if _identified(doubtful):
                    self.total, self.first = self.total + 1, self.first or text
        return self

    def warn(self) -> None:
        if self.total:
            warn(
                f"{'' if self._left else 'at least '}{self.total:,} text(s), such as "
                f"{self.first[:40]!r}, seem not to be in English, and this model's encoder reads "
                "only English; fit on examples in their language, or with a multilingual --encoder"
            )


def _doubtful_part(text: str) -> str:
    """What is not plainly English in a text, if that is enough to identify."""
    rest = _without_english(text[:_MOST_CHARACTERS])
    is_enough = _OTHER_SCRIPT.search(rest) or len(_WORD.findall(rest)) >= _FEWEST_WORDS
    return rest if is_enough else ""


def _without_english(text: str) -> str:
    """The text less its English sentences, such as a signature; nothing if those are most of it."""
    rest = " ".join(filterfalse(_is_plainly_english, _SENTENCE_END.split(text))).strip()
    sizes = [len(each.encode(errors="replace")) for each in (rest, text)]
    return rest if sizes[0] >= _LEAST_FOREIGN_SHARE_OF_BYTES * sizes[1] else ""


def _is_plainly_english(sentence: str) -> bool:
    # A script without spaces has a word in about every two characters.
    words = len(_WORD.findall(sentence)) + len(_OTHER_SCRIPT.findall(sentence))
    return len(_ENGLISH_WORD.findall(sentence)) >= _ENGLISH_SHARE_OF_WORDS * words


def _identified(text: str) -> str | None:
    chances = dict(_identifier().rank(text.lower()))
    language = max(chances, key=chances.__getitem__)
    # Nigerian Pidgin and "no language" are what the identifier calls English jargon and code.
    if language in ("pcm", "zxx") or chances[language] < _LEAST_ODDS * chances["en"]:
        return None
    return language


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
