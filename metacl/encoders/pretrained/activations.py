"""A GELU whose training does not take more memory with each step."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def use_plain_gelu(network: nn.Module) -> None:
    """Keep the network's GELU away from oneDNN while it trains on a CPU.

    oneDNN keeps a kernel for each shape that it has seen. Those pin so much of the heap that
    training on padded batches of many shapes grows by 10 MB a step.
    """
    for module in network.modules():
        if getattr(module, "act", None) is F.gelu:
            vars(module)["act"] = _plain_gelu


def _plain_gelu(values: Tensor) -> Tensor:
    # PyTorch hands only contiguous tensors to oneDNN, in the backward pass too.
    trains_on_cpu = values.is_cpu and torch.is_grad_enabled() and not torch.compiler.is_compiling()
    return F.gelu(values.mT).mT if trains_on_cpu else F.gelu(values)
