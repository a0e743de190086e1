"""Texts in which a tokenizer knows no word, such as emoji. To the model, they all look alike."""

import re
from collections.abc import Sequence
from typing import Any, Self

from metacl.errors import warn
from metacl.reading.protocol import Embedder
from metacl.reading.tokens import unknown_token_id

_LATIN_OR_DIGIT = re.compile("[A-Za-z0-9]")
_MOST_CHARACTERS = 1000


def is_unreadable(tokenizer: Any, unknown_id: int, text: str) -> bool:
    """Whether the text has an unknown token, and besides those only punctuation."""
    ids = tokenizer.encode(text[:_MOST_CHARACTERS], add_special_tokens=False).ids
    known = "".join(tokenizer.id_to_token(each) for each in ids if each != unknown_id)
    return unknown_id in ids and not any(map(str.isalnum, known))


class UnreadableTexts:
    """Counts the texts that none of an embedder's tokenizers can read, for one warning."""

    def __init__(self, embedder: Embedder) -> None:
        self.tokenizers = [reader.tokenizer for reader in embedder.readers]
        self.total, self.first = 0, ""

    def count(self, texts: Sequence[str]) -> Self:
        # Most texts are ruled out here, which saves tokenising them a second time.
        found = [text for text in texts if self.tokenizers and not _LATIN_OR_DIGIT.search(text)]
        for tokenizer in self.tokenizers if found else []:
            unknown_id = unknown_token_id(tokenizer)
            if unknown_id is None:
                return self
            found = [text for text in found if is_unreadable(tokenizer, unknown_id, text)]
        if found:
            self.total, self.first = self.total + len(found), self.first or found[0]
        return self

    def warn(self) -> None:
        if self.total:
            warn(
                f"the encoder knows no word or symbol of {self.total:,} text(s), such as "
                f"{self.first[:40]!r}, so it cannot tell them apart; a multilingual encoder may"
            )
