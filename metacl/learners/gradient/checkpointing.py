"""Refusing gradient checkpointing in an encoder whose weights are adapted."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from metacl.errors import InputError

_CHECKPOINTING = (
    "this learner adapts its encoder's weights, and gradient checkpointing would recompute with "
    "the unadapted ones; turn checkpointing off"
)


@contextmanager
def refusing_checkpoints(encoder: nn.Module, embeddings: Tensor) -> Iterator[None]:
    """Raise if the encoder uses gradient checkpointing.

    Use it around a block that only takes gradients, where any forward pass is a recomputation.
    """

    def refuse(*_: Any) -> None:
        raise InputError(_CHECKPOINTING)

    # Reentrant checkpointing fails before it runs a layer, so look for it in the autograd graph.
    if any(node.name() == "CheckpointFunctionBackward" for node in _graph(embeddings)):
        refuse()
    with ExitStack() as hooks:
        for layer in encoder.modules():
            hooks.enter_context(layer.register_forward_pre_hook(refuse))
        yield


def _graph(output: Tensor) -> set[Any]:
    nodes, waiting = set(), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return nodes
