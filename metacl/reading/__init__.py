"""Reading texts, in NumPy: what the PyTorch encoders and the predictor both need."""

from metacl.reading.protocol import TEXTS_AT_A_TIME, Embedded, Embedder
from metacl.reading.tokens import TextReader

__all__ = ["TEXTS_AT_A_TIME", "Embedded", "Embedder", "TextReader"]
