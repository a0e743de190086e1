"""Several encoders side by side, as one."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.encoders.base import Encoder, Tokens
from metacl.encoders.transformer import TransformerEncoder
from metacl.errors import InputError


class JoinedEncoder(Encoder):
    """Concatenates its members' unit embeddings, and divides by the square root of their number.

    So the result has length 1, and the cosine of two texts is the mean of the members' cosines.
    Each member keeps its own tokenizer, prompt, length limit and precision. They share no tokens,
    so there are no token states.

    Args:
        members: the transformers. In a config, each is the settings of `transformer`, such as
            `{model: NAME}`, and any other key of `transformer` is every member's default.

    Attributes:
        sizes: the width of each member's share of an embedding, in order.
    """

    def __init__(self, members: Sequence[TransformerEncoder]) -> None:
        super().__init__()
        self._members = nn.ModuleList(members)
        self.sizes = [member.size for member in members]
        self.size = sum(self.sizes)
        self.state_size = max(member.state_size for member in members)
        self.max_length = min(member.max_length for member in members)
        self.settings = {
            name: combine(member.settings[name] for member in members)
            for name, combine in (("relations", any), ("alike_markers", all))
        }

    @property
    def members(self) -> list[TransformerEncoder]:
        return list(self._members)  # type: ignore[arg-type]

    @property
    def part_sizes(self) -> list[int]:
        return [size for member in self.members for size in member.part_sizes]

    def forward(self, texts: Sequence[str] | Tokens) -> Tensor:
        """[N, size]"""
        if isinstance(texts, Tokens):
            raise TypeError("a joined encoder takes texts, since each member has its own tokens")
        return join_embeddings([member(texts) for member in self.members])

    def was_cut(self, texts: Sequence[str]) -> np.ndarray:
        return np.logical_or.reduce([member.was_cut(texts) for member in self.members])

    def tokenise(self, texts: Sequence[str]) -> Tokens:
        raise InputError("this learner reads tokens, which a joined encoder's members do not share")

    def forget(self) -> None:
        for member in self.members:
            member.forget()


def join_embeddings(parts: Sequence[Tensor]) -> Tensor:
    """Each member's [N, D_m] -> [N, sum of D_m] at length 1."""
    return torch.cat([F.normalize(part, dim=1) for part in parts], 1) / len(parts) ** 0.5


def members_of(encoder: Encoder) -> Sequence[Encoder]:
    """A joined encoder's members, or else the encoder itself."""
    return encoder.members if isinstance(encoder, JoinedEncoder) else [encoder]
