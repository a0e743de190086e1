"""Mixed precision, where the hardware makes it faster."""

from functools import cache
from typing import Literal

import torch

Precision = Literal["auto", "fp32", "bf16"]


@cache
def has_fast_bf16(device_type: str) -> bool:
    """Whether the device has native bf16. Emulated bf16 is several times slower than fp32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device_type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_tile"))


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and has_fast_bf16(device.type))


def autocast(precision: Precision, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bf16(precision, device))
