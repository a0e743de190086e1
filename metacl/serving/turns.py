"""Cutting long work into turns, between which short work passes."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from threading import Lock
from typing import Any

import numpy as np

from metacl.reading import Embedded, Embedder
from metacl.serving.request_limits import estimate_tokens

_SECONDS_A_TURN = 0.15
_FEWEST_TOKENS_A_TURN = 64.0  # under this, the fixed cost of a call is most of its time
_MOST_GROWTH = 4


class Abandoned(Exception):
    """Nobody is waiting for the work any more."""


class EmbedderInTurns:
    """An embedder that takes a turn for each few texts, and is otherwise the one that it wraps.

    A predictor hands its embedder the chunks of a long text, so even one text takes many turns.
    The tokens that fill a turn are measured, since models, machines and texts differ widely.

    Args:
        turns: one thread, in which all long work goes a turn at a time. So short work waits for
            one turn at most, however much long work there is.
        short_work: held during a batch of short work. A turn waits for only one such batch, so
            long work never starves.
    """

    def __init__(
        self, embedder: Embedder, turns: Executor, short_work: Lock, is_wanted: Callable[[], bool]
    ) -> None:
        self._embedder, self._turns = embedder, turns
        self._short_work, self._is_wanted = short_work, is_wanted
        # By the value of `exact`, since fp32 is slower than the usual format.
        self._tokens_a_turn = dict.fromkeys([False, True], _FEWEST_TOKENS_A_TURN)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._embedder, name)

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        vectors = np.empty((len(texts), self._embedder.size), dtype=np.float32)
        was_cut = np.empty(len(texts), dtype=bool)
        tokens = [min(estimate_tokens(text), self._embedder.max_length) for text in texts]
        for rows in batches(tokens, lambda: self._tokens_a_turn[exact]):
            vectors[rows], was_cut[rows] = self._turns.submit(
                self._turn, [texts[row] for row in rows], sum(tokens[row] for row in rows), exact
            ).result()
        return Embedded(vectors, was_cut)

    def _turn(self, texts: Sequence[str], tokens: int, exact: bool) -> Embedded:
        with self._short_work:
            if not self._is_wanted():
                raise Abandoned
        start = time.perf_counter()
        embedded = self._embedder.embed(texts, exact)
        seconds = max(time.perf_counter() - start, 1e-6)
        # It grows by steps, so that one lucky turn cannot make the next a long one.
        fitting = tokens * min(_MOST_GROWTH, _SECONDS_A_TURN / seconds)
        self._tokens_a_turn[exact] = max(_FEWEST_TOKENS_A_TURN, fitting)
        return embedded


def batches(tokens: Sequence[int], enough: Callable[[], float]) -> Iterator[list[int]]:
    """Rows of like length, so that they need little padding, until they hold enough tokens."""
    left = sorted(range(len(tokens)), key=tokens.__getitem__)
    while left:
        rows, room = [], enough()
        while left and room > 0:
            rows.append(left.pop())
            room -= tokens[rows[-1]]
        yield rows
