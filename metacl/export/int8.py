"""Rewriting an ONNX graph so that it multiplies by its weights in 8-bit integers.

ONNX Runtime's dynamic quantisation takes one scale for a whole batch, so a text's result would
depend on the others in its batch. Here most layers have a fixed scale, found on sample texts. A few
tokens give very large inputs to some layers, and a fixed scale that held those would be too coarse
for the rest. In such a layer each token gets a scale of its own, which takes a little longer.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from metacl.export.attention import inputs_of

# Processors without VNNI add two products in 16 bits, so weights may use only 7 bits.
_TOP_WEIGHT = 63
_HEADROOM = 1.1  # a fixed scale covers this multiple of the largest value in the samples
# A layer gets a fixed scale if its largest token's peak is at most this many times the median's.
_MOST_UNEVEN_TOKENS = 6.0


class _Rounding(NamedTuple):
    """How one tensor [..., D] is rounded to 8 bits.

    Attributes:
        mean: [D] the tensor's mean over the sample texts.
        factors: [D] multiply the channels before a fixed scale is applied; None where each token
            has its own scale.
        step, zero: the value of one level, and the level that stands for 0.
    """

    mean: np.ndarray
    factors: np.ndarray | None = None
    step: float = 1 / 127
    zero: int = 128


def write_int8(source: Path, target: Path, samples: Sequence[list[int]]) -> None:
    """Write the int8 graph. Weights that stay in fp32 are shared through the source's data file.

    Args:
        samples: the token ids of some texts.
    """
    model = onnx.load(source, load_external_data=False)
    rewriter = _Rewriter(model.graph, source.parent)
    matrices = defaultdict(list)
    for node in filter(rewriter.is_linear, model.graph.node):
        matrices[node.input[0]].append(rewriter.array(node.input[1]))
    roundings = _choose_roundings(source, matrices, samples)
    rewritten = helper.make_model(
        rewriter.rewritten(roundings),
        ir_version=model.ir_version,
        opset_imports=[*model.opset_import, helper.make_opsetid("com.microsoft", 1)],
    )
    target.write_bytes(rewritten.SerializeToString())


def _choose_roundings(
    source: Path, matrices: dict[str, list[np.ndarray]], samples: Sequence[list[int]]
) -> dict[str, _Rounding]:
    """Choose how to round each tensor, given the matrices [D, outputs] that it is multiplied by."""
    highs, lows, sums = (defaultdict(list) for _ in range(3))
    peaks: dict[str, list[float]] = defaultdict(list)
    for name, tokens in _activations(source, list(matrices), samples):
        highs[name].append(tokens.max(0))
        lows[name].append(tokens.min(0))
        sums[name].append(tokens.sum(0))
        peaks[name] += np.abs(tokens).max(1).tolist()
    roundings = {}
    for name, weights in matrices.items():
        mean = np.sum(sums[name], axis=0) / len(peaks[name])
        if max(peaks[name]) > _MOST_UNEVEN_TOKENS * np.median(peaks[name]):
            roundings[name] = _Rounding(mean)
            continue
        # SmoothQuant (Xiao et al., 2023): shrink the large channels, and enlarge their weights.
        high, low = np.max(highs[name], axis=0).clip(min=0), np.min(lows[name], axis=0).clip(max=0)
        largest_weights = np.abs(np.hstack(weights)).max(1).clip(min=1e-5)
        factors = np.sqrt(largest_weights / np.maximum(high, -low).clip(min=1e-2))
        top, bottom = _HEADROOM * (high * factors).max(), _HEADROOM * (low * factors).min()
        step = max(top - bottom, 1e-20) / 255
        roundings[name] = _Rounding(mean, factors, step, round(-bottom / step))
    return roundings


def _activations(
    source: Path, names: list[str], samples: Sequence[list[int]]
) -> Iterator[tuple[str, np.ndarray]]:
    """For each sample, each of these tensors as [tokens, D]."""
    model = onnx.load(source, load_external_data=False)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(source.parent)
    )
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for sample in samples:
        ids = np.array([sample], dtype=np.int64)
        outputs = session.run(names, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        for name, values in zip(names, outputs, strict=True):
            yield name, values.reshape(-1, values.shape[-1])


class _Rewriter:
    """Builds the new graph, node by node."""

    def __init__(self, graph: Any, folder: Path) -> None:
        self._graph, self._folder = graph, folder
        self._initializers = {each.name: each for each in graph.initializer}
        self._nodes: list[Any] = []
        self._readers = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._readers[name].append(node)

    def array(self, name: str) -> np.ndarray:
        # A copy, because reading a tensor's data file moves the data into the tensor.
        tensor = onnx.TensorProto()
        tensor.CopyFrom(self._initializers[name])
        return numpy_helper.to_array(tensor, str(self._folder))

    def is_linear(self, node: Any) -> bool:
        return node.op_type == "MatMul" and self._rank(node.input[1]) == 2

    def rewritten(self, roundings: dict[str, _Rounding]) -> Any:
        made: set[str] = set()
        for node in self._graph.node:
            if self.is_linear(node):
                if f"{node.input[0]}.int8" not in made:
                    made.add(self._round(node.input[0], roundings[node.input[0]]))
                made.add(self._multiply(node, roundings[node.input[0]]))
            elif made.isdisjoint(node.output):
                self._nodes.append(node)
        used = {name for node in self._nodes for name in inputs_of(node)}
        initializers = [each for name, each in self._initializers.items() if name in used]
        graph = self._graph
        return helper.make_graph(self._nodes, graph.name, graph.input, graph.output, initializers)

    def _round(self, name: str, rounding: _Rounding) -> str:
        """Adds `name.int8` and, where each token has its own scale, `name.peak` [..., 1]."""
        if rounding.factors is None:
            sizes = self._node("Abs", [name], f"{name}.sizes")
            largest = self._node("ReduceMax", [sizes, np.array([-1])], f"{name}.largest")
            peak = self._node("Add", [largest, np.float32(1e-20)], f"{name}.peak")
            factors: Any = self._node("Reciprocal", [peak], f"{name}.factor")
        else:
            factors = rounding.factors
        scaled = self._node("Mul", [name, factors], f"{name}.scaled")
        levels = np.float32(rounding.step), np.uint8(rounding.zero)
        return self._node("QuantizeLinear", [scaled, *levels], f"{name}.int8")

    def _multiply(self, node: Any, rounding: _Rounding) -> str:
        """Replaces a product and the bias that is added to it. Returns their output."""
        inputs, matrix = node.input[0], self.array(node.input[1])
        output, bias = self._bias_after(node.output[0], matrix.shape[1])
        factors = 1 if rounding.factors is None else rounding.factors[:, None]
        scales = np.abs(matrix / factors).max(0).clip(min=1e-20) / _TOP_WEIGHT
        whole = np.round(matrix / factors / scales)
        # Bias correction: cancel the error that the rounded weights make on the mean input.
        bias = bias + rounding.mean @ (matrix - whole * scales * factors)
        step, zero = np.float32(rounding.step), np.uint8(rounding.zero)
        operands = [f"{inputs}.int8", whole.astype(np.int8), step, scales, zero]
        if rounding.factors is not None:
            return self._node("MatMulIntegerToFloat", [*operands, "", bias], output)
        product = self._node("MatMulIntegerToFloat", operands, f"{output}.unscaled")
        product = self._node("Mul", [product, f"{inputs}.peak"], f"{output}.unbiased")
        return self._node("Add", [product, bias], output)

    def _bias_after(self, product: str, width: int) -> tuple[str, np.ndarray]:
        match self._readers[product]:
            case [node] if node.op_type == "Add" and self._rank(node.input[1]) == 1:
                return node.output[0], self.array(node.input[1])
        return product, np.zeros(width, dtype=np.float32)

    def _rank(self, name: str) -> int | None:
        return len(self._initializers[name].dims) if name in self._initializers else None

    def _node(self, operator: str, inputs: Sequence[Any], output: str) -> str:
        """Add a node and return its output's name. Each input is a tensor's name or a constant."""
        names = [
            each if isinstance(each, str) else f"{output}.{n}" for n, each in enumerate(inputs)
        ]
        for name, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                self._initializers[name] = numpy_helper.from_array(np.asarray(each), name)
        domain = "com.microsoft" if operator == "MatMulIntegerToFloat" else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain))
        return output
