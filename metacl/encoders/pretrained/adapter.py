"""Low-rank adapters (Hu et al., 2022): a small, trained change to a frozen transformer."""

import hashlib
from collections.abc import Mapping

import torch
from torch import Tensor, nn

_FACTORS = ("down", "up")


class AdaptedLinear(nn.Linear):
    """A frozen linear layer plus a trained product of `down` [in, rank] and `up` [rank, out].

    `up` starts at zero, so the layer starts as it was. The original weight and bias keep their
    parameter names.
    """

    def __init__(self, stock: nn.Linear, rank: int) -> None:
        super().__init__(stock.in_features, stock.out_features, device="meta")
        self.weight, self.bias = stock.weight, stock.bias
        self.down = nn.Parameter(torch.randn(stock.in_features, rank) / stock.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(rank, stock.out_features))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) + input @ self.down @ self.up


def add_adapter(layers: nn.Module, rank: int) -> None:
    """Add an adapter to every linear layer within `layers`."""
    for parent in list(layers.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, AdaptedLinear(child, rank))


def adapter_weights(network: nn.Module) -> dict[str, Tensor]:
    """The factors alone, under names such as `encoder.layer.4.output.dense.down`."""
    return {
        f"{name}.{factor}": getattr(layer, factor).detach()
        for name, layer in network.named_modules()
        if isinstance(layer, AdaptedLinear)
        for factor in _FACTORS
    }


@torch.no_grad()
def merge_adapter(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Merge `adapter_weights` into a pretrained network's weights, so inference is no slower."""
    for name in sorted({name.rpartition(".")[0] for name in weights}):
        weight = network.get_parameter(f"{name}.weight")
        down, up = (weights[f"{name}.{factor}"].to(weight) for factor in _FACTORS)
        weight.add_((down @ up).T)


def stock_fingerprint(network: nn.Module) -> str:
    """The SHA-256 of a network's weights, without any adapter's, in the order of their names."""
    factors, digest = adapter_weights(network), hashlib.sha256()
    for name, weight in sorted(network.named_parameters(), key=lambda pair: pair[0]):
        if name not in factors:
            digest.update(weight.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()
