"""A model as ONNX, to run without PyTorch."""

import copy
import logging
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl.classifier.model import Model
from metacl.classifier.traced import traced
from metacl.encoders import Tokens, TransformerEncoder
from metacl.errors import InputError, require
from metacl.storage import atomic, refuse_to_overwrite, write_json, write_text


class _Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(model.encoder).cpu()
        self.head, self.calibrator = model.head, model.calibrator

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """[N, L] each -> probabilities [N, C]"""
        features = torch.stack([input_ids, torch.zeros_like(input_ids)], -1)
        embeddings = F.normalize(self.encoder.encode(Tokens(features, attention_mask > 0)), dim=1)
        return traced(self.calibrator, traced(self.head, embeddings))


def export_onnx(model: Model, folder: Path) -> None:
    """Write model.onnx, tokenizer.json and classifier.json; examples/onnx_predict.py runs them."""
    encoder = model.encoder
    if not isinstance(encoder, TransformerEncoder):
        raise InputError("only a model with a transformer encoder can be exported")
    if model.needs_spans:
        raise InputError("this model reads marked entities, which the ONNX graph cannot take")
    is_an_export = all((folder / name).is_file() for name in ("model.onnx", "classifier.json"))
    if not is_an_export:
        refuse_to_overwrite(folder)
    require("onnxscript", "onnx")
    tokenizer = copy.deepcopy(encoder.source.tokenizer)
    tokenizer.enable_truncation(encoder.max_length)
    tokenizer.enable_padding()
    usage = {"prompt": encoder.prompt, "lower_case": encoder.source.usage.lower_case}

    sample = torch.ones(2, 5, dtype=torch.long), torch.ones(2, 5, dtype=torch.long).tril(3)
    axes = {0: "texts", 1: "tokens"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with atomic(folder, swap=is_an_export) as draft, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter's remarks on PyTorch's own internals
        write_json(draft / "classifier.json", {"classes": model.classes, **usage})
        write_text(draft / "tokenizer.json", tokenizer.to_str())
        program = torch.onnx.export(
            _Graph(model).eval(),
            sample,
            output_names=["probabilities"],
            dynamic_shapes=(axes, axes),
            verbose=False,
        )
        assert program is not None
        program.save(draft / "model.onnx")
