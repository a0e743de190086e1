"""Word vectors, position vectors, one convolution and a maximum (Zeng et al., 2014)."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from metacl.data.vectors import GLOVE, WordVectors, load_vectors
from metacl.encoders.base import Dropout, Encoder, Featurised, Size, Tokens
from metacl.encoders.cnn.max_convolution import max_convolution
from metacl.encoders.cnn.token_line import TokenLine
from metacl.encoders.dropout import FastDropout
from metacl.encoders.pooling import masked_max
from metacl.encoders.precision import Precision
from metacl.encoders.pretrained.packing import has_readable_lengths
from metacl.errors import InputError
from metacl.reading.truncation import tokens_to_keep
from metacl.storage import read_json, write_json
from metacl.text import spans_of

_UNKNOWN = 0
_WORD_PIECES = re.compile(r"\w+(?=n't)|n't|'(?:s|re|ve|ll|d|m)\b|\w+|[^\w\s]")


class VectorTable(nn.Embedding):
    def forward(self, ids: Tensor) -> Tensor:
        # An inner loop differentiates through its substitute for the table, which needs dense
        # gradients. Apple GPUs lack some sparse operations.
        table = self.weight
        if self.sparse and isinstance(table, nn.Parameter) and not table.is_mps:
            return F.embedding(ids, table, sparse=True)
        # On a CPU, this has a faster backward pass than a dense embedding.
        return table.index_select(0, ids.flatten()).view(*ids.shape, -1)


class TextConvolution(nn.Conv2d):
    """A padded and a packed convolution.

    Both are in `forward`, where higher patches the weights.
    """

    def forward(self, inputs: Tensor, windows: Tensor | None = None) -> Tensor:
        """[N, L, D] -> [N, L, C]; or a `TokenLine`'s [T, D] and its windows -> maxima [N, C]."""
        if windows is not None:
            assert self.bias is not None
            return max_convolution(inputs, windows, self.weight.squeeze(2).mT) + self.bias
        # As a channels-last image [N, D, 1, L], which needs no copy and has the fastest kernels.
        return super().forward(inputs[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]


class GloveCNN(Encoder):
    """The convolutional encoder of FewRel and MetaCLSLR.

    Args:
        vectors: a GloVe 6B name, a file in GloVe's format, or torchtext's `Vectors`.
        hidden: the convolution's output size.
        window: the convolution's width, an odd number.
        position_size: the size of each of the two position vectors.
        max_length: the most tokens kept of a text.
        dropout: the share of the convolution's inputs dropped in training.
        train_words: whether the word vectors are trained.
        precision: `auto` is bf16 where the hardware has it.
        relations: add each token's offset from the head and from the tail entity.
        tokenizer: text -> tokens, such as torchtext's, in place of the built-in one.
    """

    tokens_per_pass = 8192
    padding_per_pass = 4096

    def __init__(
        self,
        vectors: Any = GLOVE,
        hidden: Size = 230,
        window: Size = 3,
        position_size: Size = 5,
        max_length: Annotated[int, Field(ge=4, le=100_000)] = 40,
        dropout: Dropout = 0.0,
        train_words: bool = True,
        precision: Precision = "auto",
        *,
        relations: bool = False,
        tokenizer: Callable[[str], list[str]] | None = None,
        data_dir: Path | None = None,
    ) -> None:
        super().__init__(precision)
        if window % 2 == 0:
            raise InputError(f"the convolution's window must be odd, not {window}")
        if not hasattr(vectors, "itos"):
            vectors = load_vectors(str(vectors), data_dir)
        self.settings = {
            "hidden": hidden,
            "window": window,
            "position_size": position_size,
            "max_length": max_length,
            "dropout": dropout,
            "train_words": train_words,
            "precision": precision,
            "relations": relations,
        }
        self.size = self.state_size = hidden
        self.max_length, self.tokenizer = max_length, tokenizer
        self.vocabulary = list(vectors.itos)
        self._ids = {word: number for number, word in enumerate(self.vocabulary, 1)}
        table = F.pad(torch.as_tensor(vectors.vectors, dtype=torch.float32), (0, 0, 1, 0))
        self.words = VectorTable.from_pretrained(table, freeze=not train_words, sparse=True)
        # The head's offsets, then the tail's.
        self.positions = VectorTable(4 * max_length, position_size) if relations else None
        self.dropout = FastDropout(dropout)
        width = table.shape[1] + 2 * position_size * relations
        self.convolution = TextConvolution(width, hidden, (1, window), padding=(0, window // 2))

    def featurise(self, texts: list[str]) -> list[Featurised]:
        return [self._featurise(text) for text in texts]

    def _featurise(self, text: str) -> Featurised:
        """[L, 3]: the word, and its offsets from the head and the tail as rows of `positions`."""
        spans = spans_of(text)[:2]
        ids: list[int] = []
        token_at = {0: 0}
        for start, end in pairwise(sorted({0, len(text), *(at for span in spans for at in span)})):
            ids += self._word_ids(text[start:end].lower())
            token_at[end] = len(ids)
        ids = ids or [_UNKNOWN]
        firsts = [min(token_at[start], len(ids) - 1) for start, _ in spans]
        was_cut = len(ids) > self.max_length
        if was_cut:
            lasts = [token_at[end] - 1 for _, end in spans]
            entities = [
                (first, max(first, last)) for first, last in zip(firsts, lasts, strict=True)
            ]
            kept = tokens_to_keep(len(ids), entities, self.max_length).tolist()
            ids, firsts = [ids[at] for at in kept], [kept.index(first) for first in firsts]
        head, tail = [*firsts, 0, 0][:2]
        reach = self.settings["max_length"]
        starts = np.array([0, reach - head, 3 * reach - tail], dtype=np.int32)
        features = np.arange(len(ids), dtype=np.int32)[:, None] + starts
        features[:, 0] = ids
        return Featurised(features, was_cut)

    def _word_ids(self, text: str) -> list[int]:
        if self.tokenizer:
            return [self._ids.get(token, _UNKNOWN) for token in self.tokenizer(text)]
        ids = []
        for word in text.split():
            if word in self._ids:
                ids.append(self._ids[word])
            else:
                ids += [self._ids.get(piece, _UNKNOWN) for piece in _WORD_PIECES.findall(word)]
        return ids

    def encode_tokens(self, tokens: Tokens) -> Tensor:
        return self.convolution(self._inputs(tokens.features) * tokens.mask[..., None])

    def encode(self, tokens: Tokens | TokenLine) -> Tensor:
        if isinstance(tokens, Tokens):
            if not _can_use_a_line(tokens.mask):
                return masked_max(self.encode_tokens(tokens), tokens.mask).relu()
            pairs = zip(tokens.features.numpy(), tokens.mask.numpy(), strict=True)
            tokens = TokenLine.of([row[kept] for row, kept in pairs], self.settings["window"])
        return self.convolution(self._inputs(tokens.features) * tokens.mask, tokens.windows).relu()

    def _batch(self, rows: list[np.ndarray]) -> Tokens | TokenLine:
        if _can_use_a_line(self.convolution.weight):
            return TokenLine.of(rows, self.settings["window"])
        return self._pad(rows)

    def _passes(self, lengths: np.ndarray) -> list[np.ndarray]:
        # Padding costs little here, so texts that fit into one pass are not sorted.
        if len(lengths) * lengths.max() <= self.tokens_per_pass:
            return [np.arange(len(lengths))]
        return super()._passes(lengths)

    def _inputs(self, features: Tensor) -> Tensor:
        """[..., 3] -> [..., D] each token's word and position vectors."""
        inputs = self.words(features[..., 0])
        if self.positions is not None:
            inputs = torch.cat([inputs, self.positions(features[..., 1:]).flatten(-2)], -1)
        return self.dropout(inputs)

    def with_used_words(
        self, weights: dict[str, Tensor], groups: list[Sequence[str]]
    ) -> tuple[dict[str, Tensor], list[Tokens | TokenLine]]:
        """The weights with only the word vectors that these texts use, and the texts' tokens in it.

        An inner loop copies every weight in every step, and the whole table is far too large.
        """
        batches = [self._batch(self._rows(group)) for group in groups]
        if "words.weight" not in weights:
            return weights, batches
        words = [batch.features[..., 0] for batch in batches]
        used, local = torch.cat([ids.flatten() for ids in words]).unique(return_inverse=True)
        for ids, part in zip(words, local.split([ids.numel() for ids in words]), strict=True):
            ids.copy_(part.view_as(ids))
        return weights | {"words.weight": self.words(used)}, batches

    def save_assets(self, folder: Path) -> None:
        if self.tokenizer:
            raise InputError("an encoder with a tokenizer function cannot be saved as data")
        content = {"size": self.words.embedding_dim, "words": self.vocabulary}
        write_json(folder / "vocabulary.json", content, indent=None)

    @staticmethod
    def read_assets(folder: Path) -> WordVectors:
        content = read_json(folder / "vocabulary.json")
        return WordVectors(content["words"], torch.zeros(len(content["words"]), content["size"]))


def _can_use_a_line(beside: Tensor) -> bool:
    """The fast path reads values in NumPy, and has no rules for torch.func's vmap and jvp."""
    return has_readable_lengths(beside) and not _under_torch_func()


def _under_torch_func() -> bool:
    """Whether a `torch.func` transform is active.

    The only way to tell is private to PyTorch. If it is missing, this says True, which selects the
    slower path that is always correct.
    """
    return getattr(torch._C, "_are_functorch_transforms_active", lambda: True)()
