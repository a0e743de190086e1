"""Several encoders side by side, as one."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.encoders.base import Encoder, Tokens
from metacl.encoders.transformer import TransformerEncoder


class JoinedEncoder(Encoder):
    """Joins its members' unit embeddings, divided by the square root of their number.

    So the result has length 1, and the cosine of two texts is the mean of the members' cosines.
    Each member keeps its own tokenizer, prompt, length limit and precision. They share no tokens,
    so there are no token states.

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
        self.settings = {"relations": any(member.settings["relations"] for member in members)}

    @property
    def members(self) -> list[TransformerEncoder]:
        return list(self._members)  # type: ignore[arg-type]

    def forward(self, texts: Sequence[str] | Tokens) -> Tensor:
        """[N, size]"""
        if isinstance(texts, Tokens):
            raise TypeError("a joined encoder takes texts, since each member has its own tokens")
        parts = [F.normalize(member(texts), dim=1) for member in self.members]
        for text in texts:
            if any(member.was_cut(text) for member in self.members):
                self.note_cut(text)
        return torch.cat(parts, 1) / len(parts) ** 0.5

    def forget(self) -> None:
        super().forget()
        for member in self.members:
            member.forget()

    @contextmanager
    def shortened(self, max_length: int) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super().shortened(max_length))
            for member in self.members:
                stack.enter_context(member.shortened(max_length))
            yield


def members_of(encoder: Encoder) -> Sequence[Encoder]:
    """A joined encoder's members, or else the encoder itself."""
    return encoder.members if isinstance(encoder, JoinedEncoder) else [encoder]
