"""Heads: from embeddings to a score for each class."""

from typing import ClassVar, Protocol, TypeVar

from metacl.numerics import Array
from metacl.prediction.heads.blend_head import BlendHead
from metacl.prediction.heads.linear import LinearHead
from metacl.prediction.heads.none_head import NoneHead
from metacl.prediction.heads.two_layer import TwoLayerHead
from metacl.store.migrations.old_heads import LogarithmHead, PrototypeHead

__all__ = ["HEADS", "BlendHead", "Head", "LinearHead", "NoneHead", "TwoLayerHead", "register_head"]


class Head(Protocol):
    """A dataclass whose fields are arrays, or None by default. It is saved under its `kind`."""

    kind: ClassVar[str]

    def scores(self, embeddings: Array) -> Array:
        """[N, D] -> [N, C]. Rows are independent, and a higher score is a better fit.

        An export runs this on tensors, so it must use only what NumPy and PyTorch share.
        """


HEADS: dict[str, type[Head]] = {
    head.kind: head for head in (BlendHead, LinearHead, TwoLayerHead, PrototypeHead, LogarithmHead)
}
_NewHead = TypeVar("_NewHead", bound=type[Head])


def register_head(head: _NewHead) -> _NewHead:
    """A class decorator that makes a head known to `fit`, `load`, `export` and `serve`.

    `FewShotClassifier(head=KIND)` then calls the class's `fit(task)`, which takes an `EmbeddedTask`
    and returns a `FittedHead`.
    """
    HEADS[head.kind] = head
    return head
