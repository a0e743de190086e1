"""An embedder that embeds no text twice."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from metacl.reading.protocol import Embedded, Embedder


def remembering(embedder: Embedder) -> Embedder:
    """A stand-in for one piece of work, in one thread. It forgets nothing."""
    return cast(Embedder, _Remembering(embedder))


class _Remembering:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._known: dict[bool, dict[str, tuple[np.ndarray, bool]]] = {False: {}, True: {}}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._embedder, name)

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        known = self._known[exact]
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            rows = zip(*self._embedder.embed(new, exact), strict=True)
            known.update(zip(new, rows, strict=True))
        vectors = np.array([known[text][0] for text in texts], np.float32)
        was_cut = np.array([known[text][1] for text in texts], bool)
        return Embedded(vectors.reshape(-1, self._embedder.size), was_cut)
