"""Running a module with substitute weights and differentiating it, as an inner loop does."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel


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
def differentiable(twice: bool = True) -> Iterator[None]:
    """Enable gradients, and turn off the kernels that cannot be differentiated.

    cuDNN's LSTM has no derivative in evaluation mode. Neither it nor fused attention has a second
    derivative, which `twice` asks for.
    """
    had_cudnn = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH) if twice else nullcontext():
            yield
    finally:
        torch.backends.cudnn.enabled = had_cudnn
