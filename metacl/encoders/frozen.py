"""An encoder that is not trained, so that each text is embedded once, ever."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from metacl.encoders.base import Encoder
from metacl.encoders.joined import JoinedEncoder, join_embeddings
from metacl.encoders.precision import uses_bf16
from metacl.encoders.pretrained.usage import Usage
from metacl.encoders.transformer import TransformerEncoder
from metacl.errors import warn
from metacl.storage import cache_dir
from metacl.text import spans_of

_TEXTS_PER_WRITE = 1024
_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_TABLE = "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB, checksum INT)"


class FrozenEncoder(nn.Module):
    """Looks embeddings up in memory, then on disk, and only then computes them.

    The disk cache is keyed by the model's weights and tokenizer, its pooling and the text. The
    transformer is no part of this module's state, so checkpoints do not repeat it. Each member of
    a joined encoder has its own cache, which other runs can share.
    """

    encoder: Any
    table: Tensor
    fingerprint: str

    def __init__(self, encoder: TransformerEncoder | JoinedEncoder) -> None:
        super().__init__()
        object.__setattr__(self, "encoder", encoder.requires_grad_(False).eval())
        self.size, self.state_size = encoder.size, encoder.state_size
        self.folder = cache_dir() / "embeddings"
        self.part_sizes = encoder.part_sizes
        self.members: list[FrozenEncoder] = []
        if isinstance(encoder, JoinedEncoder):
            self.members = [FrozenEncoder(member) for member in encoder.members]
            self.fingerprint = "+".join(member.fingerprint for member in self.members)
        else:
            self.fingerprint = fingerprint(encoder, encoder.source.usage, encoder.source.tokenizer)
        self.register_buffer("table", torch.empty(0, self.size), persistent=False)
        self._rows: dict[str, int] = {}
        self._gave_embeddings = self._gave_states = False

    def forward(self, texts: Sequence[str]) -> Tensor:
        """[N, size]"""
        self._gave_embeddings = True
        try:
            rows = [self._rows[text] for text in texts]
        except KeyError:
            self.load(texts)
            return self.forward(texts)
        index = torch.from_numpy(np.array(rows)).to(self.table.device, non_blocking=True)
        return self.table.index_select(0, index)

    def expect(self, texts: Iterable[str]) -> None:
        """Embed texts in advance, since a transformer pass for each step's few new ones is slow.

        This is skipped once the learner is seen to use only token states. Until that is known, the
        texts are embedded, so that a resumed run has the same batches as an uninterrupted one.
        """
        if self._gave_embeddings or not self._gave_states:
            self.load(texts)

    def load(self, texts: Iterable[str]) -> None:
        """Bring these texts' embeddings into memory."""
        new = [text for text in dict.fromkeys(texts) if text not in self._rows]
        if not new:
            return
        start, end = len(self._rows), len(self._rows) + len(new)
        if end > len(self.table):
            self.table = torch.cat([self.table, self.table.new_empty(end, self.size)])
        if self.members:
            parts = [member.to(self.table.device)._fetch(new) for member in self.members]
            self.table[start:end] = join_embeddings(parts)
        else:
            self.table[start:end] = self._fetch(new)
        self._rows.update(zip(new, range(start, end), strict=True))

    def _fetch(self, new: list[str]) -> Tensor:
        """[N, size] from the disk cache, after computing those that it lacks."""
        precision = "bf16" if uses_bf16(self.encoder.precision, self.table.device) else "fp32"
        cache = EmbeddingCache(self.folder / f"{self.fingerprint}-{precision}.sqlite")
        found = cache.read(new)
        missing = sorted((text for text in new if text not in found), key=len)
        for start in range(0, len(missing), _TEXTS_PER_WRITE):
            part = missing[start : start + _TEXTS_PER_WRITE]
            computed = dict(zip(part, self._compute(part), strict=True))
            cache.write(computed)
            found |= computed
        return torch.from_numpy(np.stack([found[text] for text in new]))

    def _compute(self, texts: list[str]) -> np.ndarray:
        encoder: Encoder = self.encoder.to(self.table.device)
        vectors = encoder(texts).cpu().numpy()
        encoder.forget()
        return vectors

    def token_states(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        self._gave_states = True
        return self.encoder.to(self.table.device).token_states(texts)


def embed_ahead(learner: nn.Module, batches: Iterable[Sequence[str]]) -> None:
    """If the learner's encoder is frozen, let it embed these texts together."""
    encoder = getattr(learner, "encoder", None)
    if isinstance(encoder, FrozenEncoder):
        encoder.expect(text for batch in batches for text in batch)


def fingerprint(encoder: TransformerEncoder, usage: Usage, tokenizer: Any) -> str:
    """A hash of all that decides an embedding. Runs store it, so its form must not change."""
    relevant = ("pooling", "prompt", "max_length", "normalize", "relations")
    inner_layer = [encoder.inner_layer] if encoder.inner_layer else []
    settings = [encoder.settings[name] for name in relevant] + inner_layer, usage.to_json()
    digest = hashlib.sha256((json.dumps(settings) + tokenizer.to_str()).encode())
    for weight in encoder.parameters():
        digest.update(weight.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


class EmbeddingCache:
    """One encoder's embeddings in an SQLite file that runs share. A damaged entry is ignored."""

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
