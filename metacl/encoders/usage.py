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


def classification_prompt(prompts: dict[str, str | None], default_name: str | None) -> str:
    """Of a sentence-transformers model's prompts, the one for classification, or its default."""
    by_name = {name.lower(): prompt for name, prompt in prompts.items()}
    return by_name.get("classification") or by_name.get((default_name or "").lower()) or ""


def final_layer(spec: dict[str, Any]) -> nn.Module:
    """A layer from [N, in_features] to [N, out_features]. With no `kind`, it is a dense one."""
    kinds = {"dense": _Dense, "layer_norm": _LayerNorm, "normalize": _Unit, "truncate": _Truncate}
    return kinds[spec.get("kind", "dense")](spec)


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


class _LayerNorm(nn.Module):
    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(spec["out_features"])

    def forward(self, vectors: Tensor) -> Tensor:
        return self.norm(vectors)


class _Unit(nn.Module):
    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__()

    def forward(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors, dim=-1)


class _Truncate(nn.Module):
    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__()
        self.size = spec["out_features"]

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors[:, : self.size]
