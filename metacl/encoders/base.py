"""What the encoders share: tokenising each text once, and batching with little padding."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from metacl.encoders.precision import Precision, autocast
from metacl.errors import warn

Size = Annotated[int, Field(gt=0, le=20_000)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
_SAMPLE = 500


class Tokens(NamedTuple):
    """Texts padded to their longest: `features` [N, L, F], token ids first, and `mask` [N, L]."""

    features: Tensor
    mask: Tensor


class Featurised(NamedTuple):
    """One text: `features` [L, F] with L at least 1, and whether it was past the length limit."""

    features: np.ndarray
    was_cut: bool


class Encoder(nn.Module):
    """Maps N texts to [N, size] embeddings. A text's embedding does not depend on its batch.

    Attributes:
        size: the width of an embedding.
        state_size: the width of a token's state.
        settings: the constructor's arguments that a saved encoder needs.
    """

    size: int
    state_size: int
    max_length: int
    settings: dict[str, Any]
    # The most tokens in one forward pass, and the number of padding tokens that take as long as one
    # extra pass on a CPU.
    tokens_per_pass = 4096
    padding_per_pass = 160

    def __init__(self, precision: Precision = "auto") -> None:
        super().__init__()
        self.precision = precision
        self._seen: dict[str, Featurised] = {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def part_sizes(self) -> list[int]:
        """The widths of the embedding's parts, each from one layer of one model."""
        return [self.size]

    def featurise(self, texts: list[str]) -> list[Featurised]:
        raise NotImplementedError

    def encode(self, tokens: Tokens) -> Tensor:
        """[N, size]"""
        raise NotImplementedError

    def encode_tokens(self, tokens: Tokens) -> Tensor:
        """[N, L, state_size]"""
        raise NotImplementedError

    def save_assets(self, folder: Path) -> None:
        """Write what, besides the settings and the weights, it takes to rebuild this encoder."""
        raise NotImplementedError

    def forward(self, texts: Sequence[str] | Tokens) -> Tensor:
        """[N, size]"""
        with autocast(self.precision, self.device):
            if isinstance(getattr(texts, "features", None), Tensor):  # already a batch
                return self._at_least_fp32(self.encode(cast(Tokens, texts)))
            rows = self._rows(cast(Sequence[str], texts))
            passes = self._passes(np.array([len(row) for row in rows]))
            if len(passes) == 1:
                return self._at_least_fp32(self.encode(self._batch(rows)))
            parts = [self.encode(self._batch([rows[i] for i in part])) for part in passes]
        order = torch.from_numpy(np.concatenate(passes).argsort())
        return self._at_least_fp32(torch.cat(parts))[order.to(self.device, non_blocking=True)]

    def token_states(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """States [N, L, state_size] and their mask [N, L]."""
        tokens = self.tokenise(texts)
        with autocast(self.precision, self.device):
            return self._at_least_fp32(self.encode_tokens(tokens)), tokens.mask

    def tokenise(self, texts: Sequence[str]) -> Tokens:
        return self._pad(self._rows(texts))

    def was_cut(self, texts: Sequence[str]) -> np.ndarray:
        """[N] whether each text is past the length limit."""
        return np.array([each.was_cut for each in self._featurised(texts)], dtype=bool)

    def forget(self) -> None:
        """Drop the remembered tokens, so that memory does not grow along a stream of texts."""
        self._seen.clear()

    @contextmanager
    def shortened(self, max_length: int) -> Iterator[None]:
        """Lower the length limit within a block."""
        before = self.max_length, self._seen
        self.max_length, self._seen = min(max_length, self.max_length), {}
        try:
            yield
        finally:
            self.max_length, self._seen = before

    def _featurised(self, texts: Sequence[str]) -> list[Featurised]:
        if new := list(dict.fromkeys(text for text in texts if text not in self._seen)):
            self._seen.update(zip(new, self.featurise(new), strict=True))
        return [self._seen[text] for text in texts]

    def _rows(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [each.features for each in self._featurised(texts)]

    def _batch(self, rows: list[np.ndarray]) -> Any:
        """The texts' features in the form that `encode` is fastest on."""
        return self._pad(rows)

    def _pad(self, rows: list[np.ndarray]) -> Tokens:
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        features = np.zeros((*mask.shape, rows[0].shape[1]), dtype=np.int64)
        features[mask] = np.concatenate(rows)
        device = self.device
        return Tokens(
            *(torch.from_numpy(a).to(device, non_blocking=True) for a in (features, mask))
        )

    def _passes(self, lengths: np.ndarray) -> list[np.ndarray]:
        """Group the texts' positions into forward passes of similar length, longest first."""
        scale = 1 if self.device.type == "cpu" else 16
        order = (-lengths).argsort(kind="stable")
        passes = []
        while len(order):
            longest = lengths[order[0]]
            ahead = lengths[order[: max(1, scale * self.tokens_per_pass // longest)]]
            saved = (longest - ahead) * np.arange(len(ahead), 0, -1)
            worth_cutting = np.flatnonzero(saved >= max(saved.max(), scale * self.padding_per_pass))
            size = worth_cutting[0] if len(worth_cutting) else len(ahead)
            passes.append(order[:size])
            order = order[size:]
        return passes

    @staticmethod
    def _at_least_fp32(values: Tensor) -> Tensor:
        return values.to(torch.promote_types(values.dtype, torch.float32))


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No dropout and no gradients, for the length of the block."""
    was_training = module.training
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        module.train(was_training)


def warn_of_cut_texts(encoder: Any, texts: Sequence[str]) -> None:
    """Say what share of a run's texts its encoder cuts, judged by an evenly spaced sample."""
    encoder = getattr(encoder, "encoder", encoder)
    if isinstance(encoder, Encoder) and texts:
        share = encoder.was_cut(texts[:: 1 + len(texts) // _SAMPLE]).mean()
        if share:
            limit = f"the length limit of {encoder.max_length} tokens"
            warn(f"about {share:.1%} of the training texts are cut at {limit}")
