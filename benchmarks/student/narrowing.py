"""A student's first weights: a pretrained encoder with fewer feed-forward units.

The units go as in Optimal Brain Surgeon (Hassibi and Stork, 1993): those that the others can best
stand in for are dropped, and least squares then fits the others to the layer's former output.

Run as a program, this writes the first weights of `general/student`.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metacl import load_config
from metacl.classifier.presets import E5_SMALL
from metacl.classifier.start import Start
from metacl.encoders import TransformerEncoder
from metacl.encoders.pretrained import MINILM
from metacl.training.builders.splits import build_splits
from metacl.training.config.keys import Config

# Each folder of first weights: the model that it is made from, and its feed-forward units.
FIRST_WEIGHTS = {
    "runs/narrowed-e5": (E5_SMALL, 768),
    "runs/narrowed-minilm": (MINILM, 768),
    "runs/wider-e5": (E5_SMALL, 1024),
}
_TEXTS_PER_TASK, _DROPPED_AT_A_TIME, _DAMPING = 12, 256, 0.01


def write_first_weights(config: Config) -> None:
    """Fill the folder that the config names, unless it is there. e5-small takes its adapter."""
    from transformers import AutoTokenizer

    folder = config.encoder.model_dump()["model"]
    if Path(folder, "model.safetensors").exists():
        return
    model, units = FIRST_WEIGHTS[folder]
    tasks = build_splits(load_config("general/student").data, 0).train.tasks
    encoder = TransformerEncoder(model, prompt="", max_length=48, precision="fp32").eval()
    if model == E5_SMALL:
        Start.open("general").adapt([encoder], expected=True)
    draw = random.Random(0).sample
    texts = [text for task in tasks for text in draw(list(task.corpus.texts), _TEXTS_PER_TASK)]
    narrow(encoder, texts, units)
    AutoTokenizer.from_pretrained(model).save_pretrained(folder)
    encoder.network.save_pretrained(folder)


@torch.no_grad()
def narrow(encoder: TransformerEncoder, texts: Sequence[str], units: int) -> None:
    """Leave each layer of a BERT this many feed-forward units, as judged on these texts."""
    layers = encoder.network.encoder.layer
    moments: dict[nn.Module, Any] = {layer.output.dense: 0 for layer in layers}

    def add_moments(output: nn.Module, inputs: tuple[Tensor]) -> None:
        activations = F.pad(inputs[0].flatten(0, -2), (0, 1), value=1)
        moments[output] += activations.T @ activations

    hooks = [output.register_forward_pre_hook(add_moments) for output in moments]
    encoder(texts)
    for hook, layer in zip(hooks, layers, strict=True):
        hook.remove()
        hidden, output = layer.intermediate.dense, layer.output.dense
        weights = torch.cat([output.weight, output.bias[:, None]], 1)
        kept, weights = surgery(weights, moments[output], units)
        hidden.weight.data, hidden.bias.data = hidden.weight[kept], hidden.bias[kept]
        output.weight.data, output.bias.data = weights[:, :-1].clone(), weights[:, -1].clone()
    encoder.network.config.intermediate_size = units


def surgery(weights: Tensor, moments: Tensor, units: int) -> tuple[Tensor, Tensor]:
    """The inputs to keep [units], and the new weights [out, units + 1].

    Args:
        weights: [out, in + 1] with the bias last.
        moments: [in + 1, in + 1] the sums of the products of the inputs, with a constant last.
    """
    moments = moments + torch.eye(len(moments)) * _DAMPING * moments.diag()[:-1].mean()
    wanted, kept = weights @ moments, torch.arange(len(moments))
    while True:
        inverse = torch.linalg.inv(moments[kept][:, kept])
        weights = wanted[:, kept] @ inverse
        if not (spare := len(kept) - 1 - units):
            return kept[:-1], weights
        harm = weights.square().sum(0) / inverse.diag()
        harm[-1] = torch.inf
        kept = kept[harm.argsort()[min(spare, _DROPPED_AT_A_TIME) :].sort().values]


if __name__ == "__main__":
    write_first_weights(load_config("general/student"))
