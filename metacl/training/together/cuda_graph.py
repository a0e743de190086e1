"""Replaying a function's kernels with one launch."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

TensorFunction = Callable[..., Sequence[Tensor]]

# Destroying a graph frees its stream's cuBLAS workspace, so no two live graphs may share a stream.
# PyTorch hands out the same 32 in turn, whether or not they are in use.
_idle_streams: dict[torch.device, list[torch.cuda.Stream]] = defaultdict(list)


def graph_on(device: torch.device) -> "CudaGraph | None":
    return CudaGraph(device) if device.type == "cuda" else None


class CudaGraph:
    """Runs a function as usual on the first call, and as a CUDA graph from then on.

    A graph repeats kernels at fixed addresses and runs no Python. So the inputs must keep their
    shapes, and the function must read no value back and depend on no Python value that changes.
    It may update other tensors in place.

    The function is passed in each call, since keeping a method would make a reference cycle. The
    garbage collector could then destroy this graph during another's capture, which CUDA forbids.
    """

    def __init__(self, device: torch.device) -> None:
        idle = _idle_streams[device]
        self._device, self._stream = device, idle.pop() if idle else torch.cuda.Stream(device)
        weakref.finalize(self, idle.append, self._stream)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: list[Tensor] = []
        self._outputs: Sequence[Tensor] = []

    def run(self, function: TensorFunction, inputs: Sequence[Tensor]) -> list[Tensor]:
        with torch.cuda.device(self._device):
            if self._inputs:
                self._replay(function, inputs)
            else:
                self._warm_up(function, inputs)
            # The next replay overwrites the graph's own outputs.
            return [output.clone() for output in self._outputs]

    def _warm_up(self, function: TensorFunction, inputs: Sequence[Tensor]) -> None:
        """Libraries set themselves up on a stream's first use, which a capture does not allow."""
        self._inputs = [tensor.clone() for tensor in inputs]
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._outputs = function(*self._inputs)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _replay(self, function: TensorFunction, inputs: Sequence[Tensor]) -> None:
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given)
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            # A capture only records the kernels, so the replay below is still needed.
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._outputs = function(*self._inputs)
        self._graph.replay()
