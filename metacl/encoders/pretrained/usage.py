"""How a pretrained model is meant to be used: what goes before a text, and after the network."""

from dataclasses import asdict, dataclass, field
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from metacl.errors import InputError

PROMPT_SLOT = "{prompt}"
ACTIVATIONS = {
    kind.__name__: kind
    for kind in (nn.Identity, nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Sigmoid)
}


@dataclass
class Usage:
    """How a model turns a text into an embedding, as data that can be saved.

    Attributes:
        pool_prompt: whether the prompt's tokens count in the pooling.
        dense: the layers after the pooling; see `final_layer`.
        chat_starts: what a chat template puts before a text: without a prompt, and with one in
            `PROMPT_SLOT` if it takes one. What it puts after a text is among the tokenizer's
            special tokens.
    """

    max_length: int
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    prompt: str = ""
    pool_prompt: bool = True
    lower_case: bool = False
    dense: list[dict[str, Any]] = field(default_factory=list)
    chat_starts: list[str] | None = None

    def before_text(self, prompt: str) -> str:
        """All that is put before each text, given the prompt in use."""
        if self.chat_starts is None:
            return prompt
        if prompt and len(self.chat_starts) == 1:
            raise InputError("this encoder's chat template takes no prompt")
        return self.chat_starts[bool(prompt)].replace(PROMPT_SLOT, prompt)

    def to_json(self) -> dict[str, Any]:
        """The fields that are not None, so that a new optional field changes no fingerprint."""
        return {key: value for key, value in asdict(self).items() if value is not None}


def final_layer(spec: dict[str, Any]) -> nn.Module:
    """A layer from [N, in_features] to [N, out_features]. With no `kind`, it is a dense one."""
    return _Dense(spec) if spec.get("kind", "dense") == "dense" else _OtherLayer(spec)


class _Dense(nn.Module):
    """A dense layer, with the same parameter names as in sentence-transformers."""

    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__()
        activation = spec["activation_function"].rpartition(".")[2]
        if activation not in ACTIVATIONS:
            raise InputError(f"a Dense module with the activation {activation} is not supported")
        sizes = spec["in_features"], spec["out_features"]
        self.linear = nn.Linear(*sizes, bias=spec["bias"])
        self.activation = ACTIVATIONS[activation]()
        self.has_residual = spec.get("use_residual", False)
        if self.has_residual:
            self.residual = nn.Identity() if sizes[0] == sizes[1] else nn.Linear(*sizes, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        outputs = self.activation(self.linear(vectors))
        return outputs + self.residual(vectors) if self.has_residual else outputs


class _OtherLayer(nn.Module):
    """A layer of the kind `layer_norm`, `normalize` or `truncate`."""

    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__()
        self.kind, self.size = spec["kind"], spec["out_features"]
        self.norm = nn.LayerNorm(self.size) if self.kind == "layer_norm" else nn.Identity()

    def forward(self, vectors: Tensor) -> Tensor:
        if self.kind == "normalize":
            return F.normalize(vectors, dim=-1)
        return self.norm(vectors[:, : self.size])
