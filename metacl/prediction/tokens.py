"""Texts as token ids, the way their encoder reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from metacl.storage import read_json, reading, write_json, write_text

_MOST_CHARACTERS_PER_TOKEN = 100


@dataclass(frozen=True)
class TextReader:
    """A tokenizer that neither pads nor cuts, and how to use it."""

    tokenizer: Tokenizer
    max_length: int
    prompt: str = ""
    lower_case: bool = False

    def token_ids(self, texts: Sequence[str]) -> tuple[list[list[int]], np.ndarray]:
        """Each text's ids, with the special tokens, and [N] whether it was cut to fit."""
        longest = _MOST_CHARACTERS_PER_TOKEN * self.max_length
        inputs = [self.prompt + text[:longest] for text in texts]
        if self.lower_case:
            inputs = [text.lower() for text in inputs]
        rows = [encoding.ids or [0] for encoding in self.tokenizer.encode_batch_fast(inputs)]
        was_cut = np.array([len(text) > longest for text in texts], dtype=bool)
        for number, ids in enumerate(rows):
            if len(ids) > self.max_length:
                rows[number] = ids[: self.max_length - len(self._closing)] + self._closing
                was_cut[number] = True
        return rows, was_cut

    @cached_property
    def _closing(self) -> list[int]:
        """The special tokens that follow every text."""
        probe = self.tokenizer.encode("a")
        return probe.ids[np.flatnonzero(np.logical_not(probe.special_tokens_mask))[-1] + 1 :]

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
        with reading(folder / "usage.json"):
            return cls(read_tokenizer(folder), **read_json(folder / "usage.json"))


def read_tokenizer(folder: Path) -> Tokenizer:
    with reading(folder / "tokenizer.json"):
        return Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
