"""Reading a text that is past the encoder's length limit in several chunks."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from metacl.errors import warn
from metacl.numerics import unit_length
from metacl.reading.protocol import Embedded, Embedder
from metacl.text import spans_of

MAX_CHUNKS = 16
_SHORTEST_PASSAGE = 32
_MOST_CHARACTERS_PER_TOKEN = 20
_SPARE_TOKENS = 2  # a chunk that starts within a word may be tokenised into more pieces
_SENTENCE_END = re.compile(r"[.!?…؟।][\"')”’]*\s|[\n。！？]")


class Chunks(NamedTuple):
    """The chunks of N texts, in order.

    Attributes:
        starts: [N] the position of each text's first chunk.
        was_cut: [N] whether the middle of a text was left out.
    """

    texts: list[str]
    starts: np.ndarray
    was_cut: np.ndarray

    def pooled(self, embedded: Embedded) -> Embedded:
        """Each text's mean embedding at length 1, in which a longer chunk counts for more."""
        if len(self.texts) == len(self.starts):
            return embedded
        lengths = np.array([max(1, len(text)) for text in self.texts], dtype=np.float32)
        sums = np.add.reduceat(embedded.vectors * lengths[:, None], self.starts)
        was_cut = self.was_cut | np.logical_or.reduceat(embedded.was_cut, self.starts)
        return Embedded(unit_length(sums), was_cut)


@dataclass(frozen=True)
class Chunking:
    """How a model reads a long text.

    Attributes:
        most: the most that is read of one text, in multiples of the encoder's length limit. With 1,
            a long text is simply truncated.
        passage_tokens: the length of a passage, set if the model's examples are short. A long text
            is then searched for the passage that fits a class, since a mean over the whole text
            would dilute that passage.
    """

    most: int = 1
    passage_tokens: int | None = None

    @classmethod
    def for_examples(cls, texts: Sequence[str], embedder: Embedder, most: int) -> Self:
        if most == 1 or not embedder.readers or not texts:
            return cls(most if embedder.readers else 1)
        tokenizer, room = embedder.readers[0].tokenizer, _room(embedder)
        sample = [text[: _MOST_CHARACTERS_PER_TOKEN * room] for text in texts]
        encodings = tokenizer.encode_batch_fast(sample[:: 1 + len(sample) // 500])
        usual = int(2 * np.median([len(encoding) for encoding in encodings]))
        return cls(most, min(room, max(_SHORTEST_PASSAGE, usual)) if usual < room else None)

    def split(self, texts: Sequence[str], embedder: Embedder) -> Chunks:
        chunks: list[str] = []
        starts, was_cut = np.empty(len(texts), dtype=np.int64), np.zeros(len(texts), dtype=bool)
        room = _room(embedder) if self.most > 1 else 0
        for number, text in enumerate(texts):
            starts[number] = len(chunks)
            # A token is at least one byte, so most texts need not be tokenised here.
            if self.most > 1 and len(text.encode()) > room and not spans_of(text):
                own, was_cut[number] = self._chunks_of(text, embedder.readers[0].tokenizer, room)
                chunks += own
            else:
                chunks.append(text)
        return Chunks(chunks, starts, was_cut)

    def embed(self, texts: Sequence[str], embedder: Embedder) -> Embedded:
        """One embedding for each whole text."""
        chunks = self.split(texts, embedder)
        return chunks.pooled(embedder.embed(chunks.texts))

    def warn_of_cut_texts(self, count: int, embedder: Embedder) -> None:
        if count:
            chunks = f"{self.most} chunks of " if self.most > 1 else ""
            warn(
                f"{count:,} text(s) were cut at the length limit of {chunks}{embedder.max_length} "
                f"tokens{'; their starts and ends were read' if chunks else ''}"
            )

    def _chunks_of(self, text: str, tokenizer: Any, room: int) -> tuple[list[str], bool]:
        """A text's chunks, and whether it was cut. An overlong text keeps its start and end."""
        half = _MOST_CHARACTERS_PER_TOKEN * room * self.most // 2
        if is_cut := len(text) > 2 * half:
            text = f"{text[:half]}\n{text[-half:]}"
        offsets = tokenizer.encode(text, add_special_tokens=False).offsets
        if len(offsets) <= room:
            return [text], False
        starts = np.array([start for start, _ in offsets])
        ends = [match.end() for match in _SENTENCE_END.finditer(text)]
        # Some tokenizers count the space before a word as part of it.
        sentences = np.unique(starts.searchsorted(np.array(ends) - 1))
        total, was_cut = len(starts), is_cut or len(starts) > self.most * room
        if self.passage_tokens:
            shortest, longest = self.passage_tokens // 3, min(room, self.passage_tokens)
        else:
            longest = room
            shortest = min(room, total // math.ceil(1.1 * total / room))
        spans = [(0, total)]
        if total > self.most * room:
            spans = [(0, self.most * room // 2), (total - self.most * room // 2, total)]
        edges = [0, *starts[1:].tolist(), len(text)]
        return [
            text[edges[first] : edges[end]].strip()
            for span in spans
            for first, end in pairwise(_cuts(*span, sentences, shortest, longest))
        ], was_cut


def _cuts(first: int, end: int, sentences: np.ndarray, shortest: int, longest: int) -> list[int]:
    """The token positions of the chunk boundaries, including `first` and `end`.

    A chunk ends with a sentence where it can.
    """
    cuts = [first]
    while cuts[-1] < end:
        following = sentences[sentences.searchsorted(cuts[-1] + max(1, shortest)) :][:1]
        cuts.append(min(cuts[-1] + longest, end, *following.tolist()))
    return cuts


def _room(embedder: Embedder) -> int:
    """A chunk's most tokens. The rest of the limit is for special tokens and a prompt."""
    usual = embedder.max_length - max(4, embedder.max_length // 32)
    after_prompt = min(reader.text_room for reader in embedder.readers)
    return usual if usual <= after_prompt else max(1, after_prompt - _SPARE_TOKENS)
