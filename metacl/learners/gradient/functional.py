"""Running a module with substitute weights, as an inner loop does."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn
from torch.func import functional_call

from metacl.errors import InputError

_CHECKPOINTING = (
    "this learner adapts its encoder's weights, and gradient checkpointing would recompute with "
    "the unadapted ones; turn checkpointing off"
)


def call_with(module: nn.Module, stand_ins: Mapping[str, Tensor], *inputs: Any) -> Any:
    """`torch.func.functional_call` that is safe for a layer that is reached by two names.

    PyTorch swaps such a layer's weights once for each name, and then fails to restore the
    originals. Here each layer is named once, and a weight that two layers share is replaced in
    both.
    """
    places = {
        f"{prefix}.{name}".lstrip("."): tensor
        for prefix, layer in module.named_modules()
        for members in (layer.named_parameters, layer.named_buffers)
        for name, tensor in members(recurse=False, remove_duplicate=False)
    }
    by_tensor = {places[name]: stand_in for name, stand_in in stand_ins.items()}
    replaced = {name: by_tensor[tensor] for name, tensor in places.items() if tensor in by_tensor}
    return functional_call(module, replaced, inputs, tie_weights=False)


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
