"""The kinds of embedder that a saved model can name."""

from pathlib import Path

from metacl.errors import InputError
from metacl.prediction.embedders.distilled import TableEmbedder
from metacl.prediction.embedders.exported import OnnxEmbedder
from metacl.reading import Embedder


def open_embedder(kind: str, folder: Path, device: str) -> Embedder:
    """PyTorch is imported only for a model that runs on it."""
    if kind == OnnxEmbedder.kind:
        return OnnxEmbedder(folder)
    if kind == TableEmbedder.kind:
        return TableEmbedder.load(folder)
    if kind != "torch":
        raise InputError(f"this model has an unknown embedder, {kind!r}; upgrade metacl")
    try:
        from metacl.encoders.embedder import TorchEmbedder
    except ModuleNotFoundError as error:
        raise InputError(
            f"this model runs on {error.name}, which is not installed; install all of metacl, "
            "or use the model's export"
        ) from error
    return TorchEmbedder.load(folder, device)
