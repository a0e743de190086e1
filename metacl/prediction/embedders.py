"""The kinds of embedder that a saved model can name."""

from metacl.errors import InputError
from metacl.prediction.distilled import TableEmbedder
from metacl.prediction.exported import OnnxEmbedder
from metacl.reading import Embedder

EMBEDDERS = ("torch", OnnxEmbedder.kind, TableEmbedder.kind)


def embedder_class(kind: str) -> type[Embedder]:
    """The class for one of `EMBEDDERS`. PyTorch is imported only for a model that runs on it."""
    if kind == OnnxEmbedder.kind:
        return OnnxEmbedder
    if kind == TableEmbedder.kind:
        return TableEmbedder
    try:
        from metacl.encoders.embedder import TorchEmbedder
    except ModuleNotFoundError as error:
        raise InputError(
            f"this model runs on {error.name}, which is not installed; install all of metacl, "
            "or use the model's export"
        ) from error
    return TorchEmbedder
