"""Texts in which a tokenizer knows no word, such as emoji. To the model, they all look alike."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Self

from metacl.errors import warn
from metacl.reading.protocol import Embedder
from metacl.reading.tokens import TextReader

_LATIN_OR_DIGIT = re.compile("[A-Za-z0-9]")
_MOST_CHARACTERS = 1000


def unknown_share(reader: TextReader, texts: Sequence[str]) -> float:
    """The share of these texts' tokens that the reader has no entry for."""
    tokens = [token for own in _tokens_of(reader, texts) for token in own]
    return tokens.count(None) / max(1, len(tokens))


def _tokens_of(reader: TextReader, texts: Sequence[str]) -> list[list[str | None]]:
    """Each text's first tokens, without the prompt's, and with None for an unknown one."""
    # Not all tokenizers name their unknown token, so it is found by encoding a very rare letter.
    starts = ["\u16f8", *(text[:_MOST_CHARACTERS] for text in texts)]
    encodings, name_of = replace(reader, prompt="").whole(starts), reader.tokenizer.id_to_token
    unknown = {each for each in encodings[0].ids if "unk" in str(name_of(each)).lower()}
    return [[None if at in unknown else name_of(at) for at in own.ids] for own in encodings[1:]]


def _is_unreadable(tokens: list[str | None]) -> bool:
    """Whether there is an unknown token, and besides those only punctuation."""
    return None in tokens and not any(map(str.isalnum, "".join(filter(None, tokens))))


class UnreadableTexts:
    """Counts the texts that none of an embedder's tokenizers can read, for one warning."""

    def __init__(self, embedder: Embedder) -> None:
        self.readers, self.total, self.first = embedder.readers, 0, ""

    def count(self, texts: Sequence[str]) -> Self:
        # Most texts are ruled out here, which saves tokenising them a second time.
        found = [text for text in texts if self.readers and not _LATIN_OR_DIGIT.search(text)]
        for reader in self.readers if found else []:
            found = list(compress(found, map(_is_unreadable, _tokens_of(reader, found))))
        if found:
            self.total, self.first = self.total + len(found), self.first or found[0]
        return self

    def warn(self) -> None:
        if self.total:
            warn(
                f"the encoder knows no word or symbol of {self.total:,} text(s), such as "
                f"{self.first[:40]!r}, so it cannot tell them apart; a multilingual encoder may"
            )
