"""An encoder that is not trained, so that each text is embedded once, ever."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from metacl.encoders.base import Encoder
from metacl.encoders.cache import EmbeddingCache
from metacl.encoders.precision import uses_bf16
from metacl.encoders.transformer import TransformerEncoder
from metacl.storage import cache_dir

_TEXTS_PER_WRITE = 1024


class FrozenEncoder(nn.Module):
    """Looks embeddings up in memory, then on disk, and only then computes them.

    The disk cache is keyed by the model's weights and tokenizer, its pooling and the text. The
    transformer is no part of this module's state, so checkpoints do not repeat it.
    """

    encoder: TransformerEncoder
    table: Tensor

    def __init__(self, encoder: TransformerEncoder, folder: Path | None = None) -> None:
        super().__init__()
        object.__setattr__(self, "encoder", encoder.requires_grad_(False).eval())
        self.size, self.state_size = encoder.size, encoder.state_size
        self.folder = folder or cache_dir() / "embeddings"
        self.fingerprint = _fingerprint(encoder)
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
        """Load ahead, since a step's few new texts would cost a whole pass of the transformer.

        A learner that reads only token states never needs them. Until that shows, they are
        loaded, so that a resumed run embeds the same batches as an unbroken one.
        """
        if self._gave_embeddings or not self._gave_states:
            self.load(texts)

    def load(self, texts: Iterable[str]) -> None:
        """Bring these texts' embeddings into memory."""
        new = [text for text in dict.fromkeys(texts) if text not in self._rows]
        if not new:
            return
        precision = "bf16" if uses_bf16(self.encoder.precision, self.table.device) else "fp32"
        cache = EmbeddingCache(self.folder / f"{self.fingerprint}-{precision}.sqlite")
        found = cache.read(new)
        missing = sorted((text for text in new if text not in found), key=len)
        for start in range(0, len(missing), _TEXTS_PER_WRITE):
            part = missing[start : start + _TEXTS_PER_WRITE]
            computed = dict(zip(part, self._compute(part), strict=True))
            cache.write(computed)
            found |= computed
        start, end = len(self._rows), len(self._rows) + len(found)
        if end > len(self.table):
            self.table = torch.cat([self.table, self.table.new_empty(end, self.size)])
        self.table[start:end] = torch.from_numpy(np.reshape([*found.values()], (-1, self.size)))
        self._rows.update(zip(found, range(start, end), strict=True))

    def _compute(self, texts: list[str]) -> np.ndarray:
        encoder: Encoder = self.encoder.to(self.table.device)
        vectors = encoder(texts).cpu().numpy()
        encoder.forget()
        return vectors

    def token_states(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        self._gave_states = True
        return self.encoder.to(self.table.device).token_states(texts)


def _fingerprint(encoder: TransformerEncoder) -> str:
    relevant = ("pooling", "prompt", "max_length", "normalize", "relations")
    settings = [encoder.settings[name] for name in relevant], encoder.source.usage.to_json()
    digest = hashlib.sha256((json.dumps(settings) + encoder.source.tokenizer.to_str()).encode())
    for weight in encoder.parameters():
        digest.update(weight.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]
