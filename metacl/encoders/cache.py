"""Embeddings on disk, shared by runs and by processes."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from metacl.errors import warn
from metacl.text import spans_of

_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_TABLE = "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB, checksum INT)"


class EmbeddingCache:
    """One encoder's embeddings in an SQLite file. A damaged entry is treated as missing."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """The float32 embeddings of those texts that are stored."""
        keys = {_key(text): text for text in texts}
        rows = self._execute("SELECT * FROM embeddings WHERE key = ?", ([key] for key in keys))
        return {
            keys[key]: np.frombuffer(blob, dtype=np.float32)
            for key, blob, checksum in rows
            if isinstance(blob, bytes) and zlib.crc32(key + blob) == checksum
        }

    def write(self, embeddings: Mapping[str, np.ndarray]) -> None:
        blobs = ((_key(text), vector.tobytes()) for text, vector in embeddings.items())
        rows = ([key, blob, zlib.crc32(key + blob)] for key, blob in blobs)
        self._execute("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def _execute(self, statement: str, arguments: Iterable[list[Any]]) -> list[Any]:
        """Run a statement for each list of arguments, all in one transaction."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER)
            with closing(database), database:
                database.execute(_TABLE)
                return [row for each in arguments for row in database.execute(statement, each)]
        except (sqlite3.OperationalError, OSError) as error:
            problem = f"cannot be used ({error}); going on without it"
        except sqlite3.DatabaseError as error:
            problem = f"is damaged ({error}); building it anew"
            self.path.unlink(missing_ok=True)
        warn(f"the cache {self.path} {problem}")
        return []


def _key(text: str) -> bytes:
    return hashlib.sha256(ascii((str(text), spans_of(text))).encode()).digest()
