"""Hugging Face models: fetching one, reading how it is meant to be used, and running it fast."""

from metacl.encoders.pretrained.pretrained_model import MINILM, MULTILINGUAL_MINILM, Pretrained

__all__ = ["MINILM", "MULTILINGUAL_MINILM", "Pretrained"]
