"""PyTorch weights, and the state that goes with them, in one file that holds no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from metacl.storage import reading
from metacl.tensor_files import TensorFiles

_TORCH = TensorFiles("pt", save_file, lambda tensor: tensor.flatten().view(torch.uint8).numpy())


def save_tensors(path: Path, tensors: Mapping[str, Tensor], state: Any = None) -> None:
    """Write named tensors and, beside them, any nest of dicts, lists, JSON values and tensors."""
    flat = dict(tensors)

    def set_aside(tensor: Tensor) -> dict[str, str]:
        name = f"state/{len(flat)}"
        flat[name] = tensor
        return {"$tensor": name}

    # safetensors writes its metadata in random order. With the checksum as the only entry, the
    # same weights always give the same file.
    metadata = {} if state is None else {"state": json.dumps(state, default=set_aside)}
    # Copies, because safetensors refuses tied weights.
    copies = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in flat.items()}
    _TORCH.write(path, copies, **metadata)


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The named tensors, on the CPU, and the state that `save_tensors` wrote."""
    mapped, metadata = _TORCH.read(path)
    flat = {name: tensor.clone() for name, tensor in mapped.items()}
    with reading(path):
        state = json.loads(
            metadata.get("state", "null"),
            object_hook=lambda item: flat.pop(item["$tensor"]) if "$tensor" in item else item,
        )
    return flat, state


def read_state(path: Path) -> Any:
    """The state alone, without its tensors."""
    with reading(path), safe_open(path, "pt") as file:
        return json.loads(file.metadata()["state"])
