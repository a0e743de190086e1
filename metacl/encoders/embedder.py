"""A PyTorch encoder as a predictor's embedder."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
import torch.nn.functional as F

from metacl.encoders import Encoder, TransformerEncoder, load_encoder, save_encoder
from metacl.encoders.checkpoints import load_tensors, save_tensors
from metacl.encoders.devices import own_random_state, pick_device
from metacl.encoders.joined import members_of
from metacl.encoders.precision import uses_bf16
from metacl.reading import TEXTS_AT_A_TIME, Embedded
from metacl.storage import read_json, reading

_MARGIN_IN_BF16 = 0.5


class TorchEmbedder:
    """Gives an encoder's embeddings at length 1. The encoder must not be trained afterwards.

    An encoder caches the tokens of the texts that it is working on, so a lock lets in one caller at
    a time. That caller can use all of PyTorch's threads.
    """

    kind: ClassVar[str] = "torch"

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder.eval()
        members = members_of(encoder)
        self.readers = [each.reader for each in members if isinstance(each, TransformerEncoder)]
        self._turn = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.encoder,)

    @property
    def size(self) -> int:
        return self.encoder.size

    @property
    def max_length(self) -> int:
        return self.encoder.max_length

    @property
    def rounding_margin(self) -> float:
        rounds = any(uses_bf16(each.precision, each.device) for each in members_of(self.encoder))
        return _MARGIN_IN_BF16 if rounds else 0.0

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        vectors = np.empty((len(texts), self.size), dtype=np.float32)
        was_cut = np.empty(len(texts), dtype=bool)
        for start in range(0, len(texts), TEXTS_AT_A_TIME):
            rows = slice(start, start + TEXTS_AT_A_TIME)
            with self._turn, _in_fp32(self.encoder) if exact else nullcontext(), torch.no_grad():
                vectors[rows] = F.normalize(self.encoder(texts[rows]), dim=1).cpu().numpy()
                was_cut[rows] = self.encoder.was_cut(texts[rows])
                self.encoder.forget()
        return Embedded(vectors, was_cut)

    def save(self, folder: Path) -> None:
        with self._turn:
            save_tensors(folder / "encoder.safetensors", self.encoder.state_dict())
            save_encoder(self.encoder, folder / "encoder")

    @classmethod
    def load(cls, folder: Path, device: str) -> Self:
        place = pick_device(device)
        with reading(folder / "encoder"), own_random_state(0, place):
            for manifest in (folder / "encoder").rglob("encoder.json"):
                if "hub_name" in read_json(manifest):
                    raise ValueError("it names an encoder on the hub, and a model holds its own")
            encoder = load_encoder(folder / "encoder")
        with reading(folder / "encoder.safetensors"):
            assert isinstance(encoder, Encoder)
            encoder.load_state_dict(load_tensors(folder / "encoder.safetensors")[0])
        return cls(encoder.to(place))


@contextmanager
def _in_fp32(encoder: Encoder) -> Iterator[None]:
    before = {member: member.precision for member in members_of(encoder)}
    try:
        for member in before:
            member.precision = "fp32"
        yield
    finally:
        for member, precision in before.items():
            member.precision = precision
