"""A transformer for prediction only, with its weights laid out once for the CPU's kernels.

PyTorch has deprecated its own quantisation, so these layers call oneDNN as its compiler does.
"""

import copy

import torch
from torch import Tensor, nn

from metacl.encoders.base import Encoder
from metacl.encoders.precision import uses_bf16
from metacl.encoders.transformer import TransformerEncoder

# Without VNNI, a pair of products must fit in 16 bits, so the weights keep 7.
_TOP_WEIGHT, _TOP_INPUT, _ZERO = 63, 127, 128
# Floats this large are whole, so adding it rounds a number into the sum's lowest byte. That is
# ten times as fast as PyTorch's cast from float to uint8.
_ROUNDER = 2.0**23
# A larger pass has its activations paged in anew at each layer, which takes a fifth of the time.
_INT8_TOKENS_PER_PASS = 1024


class Bf16Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight  # some models look at its type
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().bfloat16())
        self._bias = None if linear.bias is None else linear.bias.detach().bfloat16()

    def forward(self, inputs: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        return product(inputs.bfloat16(), self._packed, self._bias, "none", [], "")


class Int8Linear(nn.Module):
    """Each token and each output has its own scale, so a text does not depend on its batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, weight = linear.weight, linear.weight.detach()
        scales = weight.abs().amax(1).clamp(min=1e-20) / _TOP_WEIGHT
        whole = (weight / scales[:, None]).round().to(torch.int8)
        zeros = torch.zeros(len(weight), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None), scales, zeros
        self._bias = zeros.float() if linear.bias is None else linear.bias.detach()
        self._shift = torch.full([linear.in_features], _ROUNDER + _ZERO, dtype=torch.float32)

    def forward(self, inputs: Tensor) -> Tensor:
        largest = torch.maximum(inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True))
        scales = largest.clamp(min=1e-20) / _TOP_INPUT
        whole = torch.addcmul(self._shift, inputs, 1 / scales).view(torch.int32).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, _ZERO, *self._packed, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, products, scales, out=products)


def prepacked_layer(encoder: Encoder) -> type[Bf16Linear | Int8Linear] | None:
    """What this processor runs fastest within the encoder's precision, if oneDNN has it."""
    on_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    is_served = on_x86 and torch.backends.mkldnn.is_available() and encoder.device.type == "cpu"
    if not (is_served and isinstance(encoder, TransformerEncoder) and encoder.precision == "auto"):
        return None
    layer = Bf16Linear if uses_bf16("auto", encoder.device) else Int8Linear
    return layer if _runs(layer) else None


def _runs(layer: type[Bf16Linear | Int8Linear]) -> bool:
    """oneDNN's operators are private to PyTorch, so a later release may change them."""
    try:
        with torch.no_grad():
            layer(nn.utils.skip_init(nn.Linear, 16, 16))(torch.ones(1, 16))
    except (AttributeError, RuntimeError, TypeError):
        return False
    return True


def prepacked(encoder: Encoder, layer: type[Bf16Linear | Int8Linear]) -> Encoder:
    """A copy with `layer` in place of the network's linear ones; it shares all other weights."""
    assert isinstance(encoder, TransformerEncoder)
    kept = [encoder.source, *encoder.parameters(), *encoder.buffers()]
    swapped = {id(m): layer(m) for m in encoder.network.modules() if type(m) is nn.Linear}
    twin = copy.deepcopy(encoder, {id(part): part for part in kept} | swapped)
    if layer is Bf16Linear:
        # The fused attention is slower in bf16, twice so on texts of under 16 tokens.
        twin.network.set_attn_implementation("eager")
    else:
        twin.tokens_per_pass = _INT8_TOKENS_PER_PASS
    return twin.eval()
