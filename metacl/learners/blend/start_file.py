"""The file of a start, which holds a gate's weights and perhaps an adapter."""

from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from metacl.encoders.checkpoints import load_tensors, save_tensors
from metacl.errors import InputError, unknown
from metacl.storage import reading

FORMAT_VERSION = 1
GENERAL = Path(__file__).parents[2] / "starts" / "general.safetensors"


class Adapter(NamedTuple):
    """A low-rank adapter for the one encoder whose pretrained weights hash to `stock_sha256`."""

    model: str
    stock_sha256: str
    weights: dict[str, Tensor]


def read_start(name: str | Path) -> tuple[dict[str, Tensor], Adapter | None]:
    """The gate's weights and the adapter of the start named `general`, or of a file."""
    path = GENERAL if name == "general" else Path(name)
    if name != "general" and not path.is_file():
        if path.suffix or path.exists():
            raise InputError(f"{path} is not a start's file; `metacl make-start` writes one")
        raise unknown("start", str(name), ["general", "plain"])
    tensors, facts = load_tensors(path)
    with reading(path):
        if facts["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is in a newer format; upgrade metacl")
        named = facts["adapter"]
        adapter = named and Adapter(**named, weights=under("adapter.", tensors))
    return under("gate.", tensors), adapter


def write_start(path: Path, gate: dict[str, Tensor], adapter: Adapter | None) -> None:
    tensors = {f"gate.{name}": weight for name, weight in gate.items()}
    named = None
    if adapter:
        tensors |= {f"adapter.{name}": weight for name, weight in adapter.weights.items()}
        named = {"model": adapter.model, "stock_sha256": adapter.stock_sha256}
    save_tensors(path, tensors, {"format_version": FORMAT_VERSION, "adapter": named})


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names have this prefix, without it."""
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
