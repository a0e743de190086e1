"""Texts as token ids, the way their encoder reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Encoding, Tokenizer

from metacl.storage import read_json, reading, write_json, write_text

_MOST_CHARACTERS_PER_TOKEN = 100


@dataclass(frozen=True)
class TextReader:
    """A tokenizer that neither pads nor cuts, and how to use it.

    Every kind of embedder reads through this class, so a model and its export see the same tokens.
    """

    tokenizer: Tokenizer
    max_length: int
    prompt: str = ""
    lower_case: bool = False

    def token_ids(self, texts: Sequence[str]) -> tuple[list[list[int]], np.ndarray]:
        """Each text's ids, with the special tokens, and [N] whether it was cut to fit."""
        longest = _MOST_CHARACTERS_PER_TOKEN * self.max_length
        inputs = [self._prompted(text[:longest]) for text in texts]
        rows = [encoding.ids or [0] for encoding in self.tokenizer.encode_batch_fast(inputs)]
        was_cut = np.array([len(text) > longest for text in texts], dtype=bool)
        for number, ids in enumerate(rows):
            if len(ids) > self.max_length:
                rows[number] = ids[: self.max_length - len(self.closing)] + self.closing
                was_cut[number] = True
        return rows, was_cut

    def whole(self, texts: Sequence[str]) -> list[Encoding]:
        """Each text's tokens and offsets after the prompt's, uncut and with no special tokens."""
        inputs = [self._prompted(text) for text in texts]
        return self.tokenizer.encode_batch(inputs, add_special_tokens=False)

    @property
    def room(self) -> int:
        """How many tokens the prompt and a text may have together."""
        return self.max_length - len(self.opening) - len(self.closing)

    @cached_property
    def text_room(self) -> int:
        """How many tokens a text may have after the prompt."""
        return self.room - len(self.whole([""])[0])

    @property
    def opening(self) -> list[int]:
        """The special tokens before every text."""
        return self._special_tokens[0]

    @property
    def closing(self) -> list[int]:
        """The special tokens after every text."""
        return self._special_tokens[1]

    @cached_property
    def _special_tokens(self) -> tuple[list[int], list[int]]:
        probe = self.tokenizer.encode("a")
        plain = np.flatnonzero(np.logical_not(probe.special_tokens_mask))
        return probe.ids[: plain[0]], probe.ids[plain[-1] + 1 :]

    def _prompted(self, text: str) -> str:
        prompted = self.prompt + text
        return prompted.lower() if self.lower_case else prompted

    def save(self, folder: Path) -> None:
        write_text(folder / "tokenizer.json", self.tokenizer.to_str())
        usage = {
            "max_length": self.max_length,
            "prompt": self.prompt,
            "lower_case": self.lower_case,
        }
        write_json(folder / "usage.json", usage)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / "tokenizer.json"):
            tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
        with reading(folder / "usage.json"):
            return cls(tokenizer, **read_json(folder / "usage.json"))
