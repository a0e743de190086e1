"""CUDA's graph capture, simulated on the CPU with the same rules.

A capture records operations on fixed tensors and changes none of them. A replay repeats those
operations and runs none of the captured Python. Whatever would wait for a GPU fails a capture.
"""

from collections import defaultdict
from contextlib import contextmanager, nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from metacl.training.together import cuda_graph

# These read a value on the host, or send one from it.
_WAITS = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
_HOST_METHODS = ("tolist", "numpy", "cpu")


class Graph(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.operations, self.overwritten = [], []

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        named = named or {}
        by_integers = operation is torch.ops.aten.index.Tensor and all(
            index is None or index.dtype != torch.bool for index in arguments[1]
        )
        waits = any(tag in operation.tags for tag in _WAITS) and not by_integers
        if waits or (operation is torch.ops.aten.lift_fresh.default and arguments[0].ndim):
            raise RuntimeError(f"{operation} is not permitted in a capture")
        changes_values = (
            operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags
        )
        if changes_values:
            self.overwritten.append((arguments[0].data, arguments[0].clone()))
        result = operation(*arguments, **named)
        if changes_values or not (operation.is_view or operation._schema.is_mutable):
            self.operations.append((operation, arguments, named, result))
        return result

    @torch.no_grad()
    def replay(self):
        Graph.replays += 1
        for operation, arguments, named, recorded in self.operations:
            result = operation(*arguments, **named)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


class Stream:
    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass


def install(monkeypatch):
    def refuse(tensor):
        raise RuntimeError("a copy to the host is not permitted in a capture")

    @contextmanager
    def capture(graph, stream):
        with monkeypatch.context() as patch, graph:
            for name in _HOST_METHODS:
                patch.setattr(torch.Tensor, name, refuse)
            yield
        for tensor, before in reversed(graph.overwritten):
            tensor.copy_(before)

    monkeypatch.setattr(Graph, "replays", 0)
    monkeypatch.setattr(cuda_graph, "_idle_streams", defaultdict(list))
    parts = {"CUDAGraph": Graph, "graph": capture, "Stream": Stream, "current_stream": Stream}
    for name, part in (parts | {"stream": nullcontext, "device": nullcontext}).items():
        monkeypatch.setattr(torch.cuda, name, part)
