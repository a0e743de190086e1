"""Reading a long text: its request alone if it has one, and in chunks if it is past the limit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from metacl.errors import warn
from metacl.numerics import unit_length
from metacl.reading.finder import RequestFinder
from metacl.reading.protocol import Embedded, Embedder
from metacl.reading.remembering import remembering
from metacl.reading.sentences import SENTENCE_END
from metacl.text import spans_of

MAX_CHUNKS = 16
_MOST_CHARACTERS_PER_TOKEN = 20
_SPARE_TOKENS = 2  # a chunk that starts within a word may be tokenised into more pieces
_CHARACTERS_SEARCHED_AT_A_TIME = 300_000  # every sentence's embedding is held meanwhile
# How far rounding can move a sentence's score, for each unit of the embedder's rounding margin.
_DOUBT_IN_MARGINS = 0.02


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
        finder: picks the request out of a longer message, if the model's examples are short.
        passage_tokens: the length of a chunk in a model of release 0.2 that had short examples.
    """

    most: int = 1
    finder: RequestFinder | None = None
    passage_tokens: int | None = None

    @classmethod
    def of(cls, embedder: Embedder, most: int) -> Self:
        """Only a transformer's texts are chunked."""
        return cls(most if embedder.readers else 1)

    def embed(self, texts: Sequence[str], embedder: Embedder, exact: bool = False) -> Embedded:
        """One embedding for each text."""
        is_searched = np.fromiter(map(self._searches, texts), bool, len(texts))
        if not is_searched.any():
            return self._embed_whole(texts, embedder, exact)
        vectors = np.empty((len(texts), embedder.size), dtype=np.float32)
        was_cut = np.empty(len(texts), dtype=bool)
        others = list(compress(texts, ~is_searched))
        vectors[~is_searched], was_cut[~is_searched] = self._embed_whole(others, embedder, exact)
        for rows in _in_groups(np.flatnonzero(is_searched).tolist(), texts):
            once = remembering(embedder)
            requests, lost_middle = self._search([texts[row] for row in rows], once, exact)
            vectors[rows], was_cut[rows] = self._embed_whole(requests, once, exact)
            was_cut[rows] |= lost_middle
        return Embedded(vectors, was_cut)

    def requests(self, texts: Sequence[str], embedder: Embedder) -> list[str]:
        """What `embed` reads of each text."""
        found: dict[int, str] = {}
        searched = [row for row, text in enumerate(texts) if self._searches(text)]
        for rows in _in_groups(searched, texts):
            requests, _ = self._search([texts[row] for row in rows], remembering(embedder), False)
            found.update(zip(rows, requests, strict=True))
        return [found.get(row, text) for row, text in enumerate(texts)]

    def tokens_read(self, text: str, tokens: int, embedder: Embedder) -> int:
        """About the most tokens that are embedded for a text of this many."""
        passes = 2 if self._searches(text) else 1
        return passes * min(tokens, self.most * embedder.max_length)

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

    def warn_of_cut_texts(self, count: int, embedder: Embedder) -> None:
        if count:
            chunks = f"{self.most} chunks of " if self.most > 1 else ""
            warn(
                f"{count:,} text(s) were cut at the length limit of {chunks}{embedder.max_length} "
                f"tokens{'; their starts and ends were read' if chunks else ''}"
            )

    def _searches(self, text: str) -> bool:
        return self.finder is not None and self.finder.searches(text)

    def _embed_whole(self, texts: Sequence[str], embedder: Embedder, exact: bool) -> Embedded:
        chunks = self.split(texts, embedder)
        return chunks.pooled(embedder.embed(chunks.texts, exact))

    def _search(
        self, texts: Sequence[str], embedder: Embedder, exact: bool
    ) -> tuple[list[str], np.ndarray]:
        """Each text's request, and [N] whether the text was too long to search all of it."""
        assert self.finder
        chunks = self.split(texts, embedder)
        bounds = pairwise([*chunks.starts, len(chunks.texts)])
        readable = [
            "\n".join(chunks.texts[first:end]) if was_cut else text
            for text, was_cut, (first, end) in zip(texts, chunks.was_cut, bounds, strict=True)
        ]
        return _find(self.finder, readable, embedder, exact), chunks.was_cut

    def _chunks_of(self, text: str, tokenizer: Any, room: int) -> tuple[list[str], bool]:
        """A text's chunks, and whether it was cut. An overlong text keeps its start and end."""
        half = _MOST_CHARACTERS_PER_TOKEN * room * self.most // 2
        if is_cut := len(text) > 2 * half:
            text = f"{text[:half]}\n{text[-half:]}"
        offsets = tokenizer.encode(text, add_special_tokens=False).offsets
        if len(offsets) <= room:
            return [text], False
        starts = np.array([start for start, _ in offsets])
        ends = [match.end() for match in SENTENCE_END.finditer(text)]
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


def _find(finder: RequestFinder, texts: list[str], embedder: Embedder, exact: bool) -> list[str]:
    """A text whose request could depend on rounding, and so on its batch, is searched in fp32."""

    def embed(some: Sequence[str]) -> np.ndarray:
        return embedder.embed(some, exact).vectors

    if exact or not embedder.rounding_margin:
        return finder.requests(texts, embed)
    doubt = _DOUBT_IN_MARGINS * embedder.rounding_margin
    strict, lenient = (finder.requests(texts, embed, leniency) for leniency in (-doubt, doubt))
    doubtful = [text for text, a, b in zip(texts, strict, lenient, strict=True) if a != b]
    settled = dict(zip(doubtful, _find(finder, doubtful, embedder, exact=True), strict=True))
    return list(map(settled.get, texts, strict))


def _in_groups(rows: Sequence[int], texts: Sequence[str]) -> Iterator[list[int]]:
    group: list[int] = []
    characters = 0
    for row in rows:
        group.append(row)
        characters += len(texts[row])
        if characters > _CHARACTERS_SEARCHED_AT_A_TIME or row == rows[-1]:
            yield group
            group, characters = [], 0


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
