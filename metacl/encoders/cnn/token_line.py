"""Texts laid end to end, so that a convolution spends almost nothing on padding."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

# oneDNN compiles a convolution for each new shape, so there should be few shapes.
_LENGTH_MULTIPLE = 32


class TokenLine(NamedTuple):
    """N texts in one line of T places. Blanks between them keep every window within one text.

    Attributes:
        features: [T, F] as in `Tokens`, and zero at a blank.
        mask: [T, 1] False at a blank.
        windows: [N, L] where each text's windows start. A shorter text repeats its last.
    """

    features: Tensor
    mask: Tensor
    windows: Tensor

    @classmethod
    def of(cls, rows: Sequence[np.ndarray], width: int) -> Self:
        """From each text's features [L, F], for windows of an odd `width`."""
        reach, lengths = width // 2, np.fromiter(map(len, rows), np.int64, len(rows))
        ends = (lengths + reach).cumsum()
        size = -(-(ends[-1] + reach) // _LENGTH_MULTIPLE) * _LENGTH_MULTIPLE
        mask = np.arange(size) < ends[-1]
        mask[(ends - lengths)[:, None] - np.arange(1, reach + 1)] = False
        features = np.zeros((size, rows[0].shape[1]), dtype=np.int64)
        features[mask] = np.concatenate(rows)
        offsets = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
        windows = (ends - lengths - reach)[:, None] + offsets
        return cls(*map(torch.from_numpy, (features, mask[:, None], windows)))
