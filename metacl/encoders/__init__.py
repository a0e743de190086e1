"""Encoders: PyTorch modules that turn texts into embeddings."""

from metacl.encoders.base import Encoder, Tokens
from metacl.encoders.cnn.glove_cnn import GloveCNN
from metacl.encoders.frozen import FrozenEncoder
from metacl.encoders.joined import JoinedEncoder
from metacl.encoders.saved import ENCODERS, load_encoder, save_encoder
from metacl.encoders.transformer import TransformerEncoder

__all__ = [
    "ENCODERS",
    "Encoder",
    "FrozenEncoder",
    "GloveCNN",
    "JoinedEncoder",
    "Tokens",
    "TransformerEncoder",
    "load_encoder",
    "save_encoder",
]
