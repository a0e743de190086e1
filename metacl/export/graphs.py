"""Tracing a model's parts into ONNX graphs."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from onnx import compose, external_data_helper, helper
from torch import Tensor, nn

from metacl.encoders import Tokens, TransformerEncoder
from metacl.export.attention import attend_in_blocks
from metacl.prediction import Predictor
from metacl.prediction.embedders.exported import FP32, WEIGHTS
from metacl.prediction.named_arrays import converted
from metacl.prediction.saving import ARRAY_PARTS

_LARGEST_SINGLE_FILE = 2 * 10**9  # protobuf's limit
_LONGEST_AT_ONCE = 1024  # up to this many tokens, a head's scores take 4 MB or less


class _Embeddings(nn.Module):
    def __init__(self, encoder: TransformerEncoder) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(encoder).cpu()
        # PyTorch's fused attention is traced as many more operators.
        self.encoder.network.set_attn_implementation("eager")

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """[N, L] each -> [N, D] at length 1."""
        features = torch.stack([input_ids, torch.zeros_like(input_ids)], -1)
        return F.normalize(self.encoder.encode(Tokens(features, attention_mask > 0)), dim=1)


class _Probabilities(nn.Module):
    """The predictor's own formulas, on tensors."""

    def __init__(self, predictor: Predictor, members: int) -> None:
        super().__init__()
        parts = {name: getattr(predictor, name) for name in ARRAY_PARTS}
        tensors = {name: converted(part, _as_tensor) for name, part in parts.items() if part}
        self.predictor, self.members = replace(predictor, **tensors), members

    def forward(self, embeddings: Tensor) -> Tensor:
        """The members' unit embeddings side by side [N, D] -> [N, C]"""
        return self.predictor.probabilities(embeddings / self.members**0.5)


def _as_tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)


def write_encoder_graph(encoder: TransformerEncoder, folder: Path) -> None:
    """Export an encoder. Its weights go into a separate file, which ONNX Runtime memory-maps."""
    sample = torch.ones(2, 5, dtype=torch.long), torch.ones(2, 5, dtype=torch.long).tril(3)
    model = _trace(_Embeddings(encoder), sample, {0: "texts", 1: "tokens"}, "embeddings")
    if encoder.max_length > _LONGEST_AT_ONCE:
        attend_in_blocks(model.graph)
    onnx.save(model, folder / FP32, save_as_external_data=True, location=WEIGHTS)
    # Onnx creates it readable only by its owner.
    (folder / WEIGHTS).chmod((folder / FP32).stat().st_mode)


def write_whole_graph(
    predictor: Predictor, members: Sequence[Path], path: Path, files: Mapping[str, str]
) -> None:
    """One graph from each member's tokens to the probabilities, for programs without metacl.

    The first member's inputs are `input_ids` and `attention_mask`; the next one's end in `_1`.
    `files` go into its metadata by name, so that one read gives a program a whole export.
    """
    sample = (torch.ones(2, predictor.embedder.size),)
    head = _trace(_Probabilities(predictor, len(members)), sample, {0: "texts"}, "probabilities")
    fits = sum((member / WEIGHTS).stat().st_size for member in members) < _LARGEST_SINGLE_FILE
    nodes, inputs, weights = [], [], list(head.graph.initializer)
    for number, member in enumerate(members):
        graph = onnx.load(member / FP32, load_external_data=fits).graph
        # Without this map, the body of a loop would keep the old names of the weights.
        renamed = {each.name: f"{number}/{each.name}" for each in graph.initializer}
        graph = compose.add_prefix_graph(graph, f"{number}/", inplace=True, name_map=renamed)
        for given in graph.input:
            name = given.name.partition("/")[2] + suffix(number)
            axes = ["texts", f"tokens{suffix(number)}"]
            inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.INT64, axes))
            nodes.append(helper.make_node("Identity", [name], [given.name]))
        nodes += graph.node
        weights += graph.initializer
        for tensor in filter(external_data_helper.uses_external_data, graph.initializer):
            (location,) = (entry for entry in tensor.external_data if entry.key == "location")
            location.value = (member / WEIGHTS).relative_to(path.parent).as_posix()
    parts = [f"{number}/embeddings" for number in range(len(members))]
    nodes += [helper.make_node("Concat", parts, ["embeddings"], axis=1), *head.graph.node]
    whole = helper.make_model(
        helper.make_graph(nodes, "classifier", inputs, head.graph.output, weights),
        ir_version=head.ir_version,
        opset_imports=head.opset_import,
    )
    helper.set_model_props(whole, dict(files))
    path.write_bytes(whole.SerializeToString())


def suffix(member: int) -> str:
    return f"_{member}" if member else ""


def _trace(module: nn.Module, sample: tuple[Tensor, ...], axes: dict[int, str], output: str) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter warns about PyTorch's own internals
        program = torch.onnx.export(
            module.eval(),
            sample,
            output_names=[output],
            dynamic_shapes=(axes,) * len(sample),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that it ran on.
    for node in model.graph.node:
        del node.metadata_props[:]
    return model
