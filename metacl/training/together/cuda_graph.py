"""Replaying a function's kernels with one launch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

TensorFunction = Callable[..., Sequence[Tensor]]


def as_graph_on_cuda(function: TensorFunction, device: torch.device) -> TensorFunction:
    return CudaGraph(function, device) if device.type == "cuda" else function


class CudaGraph:
    """Runs a function as usual on the first call, and as a CUDA graph from then on.

    A graph repeats kernels at fixed addresses and runs no Python. So the inputs must keep their
    shapes, and the function must read no value back and depend on no Python value that changes.
    It may update other tensors in place.
    """

    def __init__(self, function: TensorFunction, device: torch.device) -> None:
        self._function, self._device = function, device
        self._stream = torch.cuda.Stream(device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: list[Tensor] = []
        self._outputs: Sequence[Tensor] = []

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        with torch.cuda.device(self._device):
            outputs = self._replay(inputs) if self._inputs else self._warm_up(inputs)
            # The next replay overwrites the graph's own outputs.
            return [output.clone() for output in outputs]

    def _warm_up(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Libraries set themselves up on a stream's first use, which a capture does not allow."""
        self._inputs = [tensor.clone() for tensor in inputs]
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._outputs = self._function(*self._inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return self._outputs

    def _replay(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given)
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            # A capture only records the kernels, so the replay below is still needed.
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._outputs = self._function(*self._inputs)
        self._graph.replay()
        return self._outputs
