"""Rewriting an ONNX graph so that attention takes memory in proportion to a text's length.

Traced attention holds all its scores [N, heads, L, L] at once: 3 GB for 12 heads and 8,000 tokens.
Each row of those scores stands alone, so a loop over blocks of queries gives the same result.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

QUERIES_PER_BLOCK = 128
# The operators of scores and masks whose output row needs only the same row of each input.
_ROW_BY_ROW = {"Add", "Sub", "Mul", "Div", "Abs", "Neg", "Tanh", "Cast", "Identity", "Softmax"}
_ROW_BY_ROW |= {"Where", "And", "Or", "Not", "Equal", "Less", "LessOrEqual"}
_ROW_BY_ROW |= {"Greater", "GreaterOrEqual"}
_CONSTANTS = {"size": [QUERIES_PER_BLOCK], "rest": [QUERIES_PER_BLOCK - 1], "axis": [-2], "0": [0]}
_SIZE, _REST, _QUERY_AXIS, _ZERO = (f"blocks.{name}" for name in _CONSTANTS)


def attend_in_blocks(graph: Any) -> None:
    """Replace each product of attention weights and values, in place, with a loop."""
    tensors = _Tensors(graph)
    nodes = []
    for node in graph.node:
        is_attention = node.op_type == "MatMul" and tensors.is_square(node.input[0])
        nodes += _loop(node, tensors) if is_attention else [node]
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            kept.append(node)
            needed |= inputs_of(node)
    del graph.node[:]
    graph.node.extend(reversed(kept))
    for name, value in _CONSTANTS.items():
        graph.initializer.append(numpy_helper.from_array(np.array(value), f"blocks.{name}"))


def inputs_of(node: Any) -> set[str]:
    """The tensors that a node reads, also within the body of a loop."""
    inner = [each for attribute in node.attribute for each in attribute.g.node]
    return set(node.input).union(*map(inputs_of, inner))


class _Tensors:
    """The node that makes each tensor, and which of its axes change with the input."""

    def __init__(self, graph: Any) -> None:
        self.makers = {name: node for node in graph.node for name in node.output}
        self._varies = {
            each.name: [not axis.HasField("dim_value") for axis in each.type.tensor_type.shape.dim]
            for each in graph.value_info
        }

    def is_square(self, name: str) -> bool:
        """Whether it is [..., L, L]."""
        return self._varies.get(name, [])[-2:] == [True, True]

    def has_queries(self, name: str) -> bool:
        """Whether it is [..., L, any], and not broadcast over the queries."""
        return self._varies.get(name, [])[-2:-1] == [True]


def _loop(product: Any, tensors: _Tensors) -> list[Any]:
    """The nodes that give the product's output [N, heads, L, D], a block of queries at a time."""
    (weights, values), (output,) = product.input, product.output
    node, own = helper.make_node, f"{output}.{{}}".format
    body = [
        node("Identity", [own("goes_on")], [own("still_goes_on")]),
        node("Mul", [own("number"), _SIZE], [own("start")]),
        node("Add", [own("start"), _SIZE], [own("end")]),
    ]

    def block_of(name: str) -> str:
        """Add the nodes that give this block's rows of a tensor, and return their name."""
        if not tensors.has_queries(name):
            return name
        maker, block = tensors.makers[name], own(name)
        if any(block in each.output for each in body):
            return block
        if tensors.is_square(name) and maker.op_type == "MatMul":  # queries times keys
            body.append(node("MatMul", [block_of(maker.input[0]), maker.input[1]], [block]))
        elif tensors.is_square(name) and maker.op_type in _ROW_BY_ROW:
            body.append(node(maker.op_type, [*map(block_of, maker.input)], [block]))
            body[-1].attribute.extend(maker.attribute)
        else:
            body.append(node("Slice", [name, own("start"), own("end"), _QUERY_AXIS], [block]))
        return block

    block_weights = block_of(weights)
    body.append(node("MatMul", [block_weights, values], [own("block")]))
    body.append(node("Concat", [own("before"), own("block")], [own("after")], axis=-2))

    def declared(name: str, kind: int) -> Any:
        shape: list[int] | None = None if kind == TensorProto.FLOAT else []
        return helper.make_tensor_value_info(own(name), kind, shape)

    inputs = [declared("number", TensorProto.INT64), declared("goes_on", TensorProto.BOOL)]
    inputs.append(declared("before", TensorProto.FLOAT))
    outputs = [declared("still_goes_on", TensorProto.BOOL), declared("after", TensorProto.FLOAT)]
    step = helper.make_graph(body, own("step"), inputs, outputs)
    return [
        node("Shape", [values], [own("length")], start=-2, end=-1),
        node("Add", [own("length"), _REST], [own("rounded_up")]),
        node("Div", [own("rounded_up"), _SIZE], [own("count")]),
        node("Slice", [values, _ZERO, _ZERO, _QUERY_AXIS], [own("empty")]),
        node("Loop", [own("count"), "", own("empty")], [output], body=step),
    ]
