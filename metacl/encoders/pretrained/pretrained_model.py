"""A Hugging Face model with its tokenizer, and how its authors say to use it."""

import textwrap
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from metacl.encoders.pretrained.library import Parts, read_with_library
from metacl.encoders.pretrained.model_files import model_folder
from metacl.encoders.pretrained.networks import (
    LONGEST_DEFAULT,
    check_config,
    encoder_of,
    load_network,
    positions,
)
from metacl.encoders.pretrained.prompts import known_prompt
from metacl.encoders.pretrained.usage import Usage, final_layer
from metacl.errors import InputError
from metacl.storage import read_json, reading, write_json, write_text

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Config keys through which a model's files can ask for other files, code or kernels.
_UNSAFE_KEYS = ("implementation", "auto_map", "quantization_config", "name_or_path", "backbone")


class Pretrained:
    """A `network` from token ids to states, its `tokenizer`, `dense` layers and `usage`."""

    name: str | None = None
    """The name or folder that it was opened from, unless it is a saved encoder's own copy."""
    reference: Tensor | None = None
    """The embeddings of `PROBES` that it must reproduce, if sentence-transformers loaded it."""

    def __init__(self, network: Any, tokenizer: Any, usage: Usage) -> None:
        self.config = _without_unsafe_keys(network.config.to_dict())
        self.network = encoder_of(network)
        if getattr(self.network, "pooler", None) is not None:
            # Deleted first, or None would stay registered as a child module, which breaks
            # learn2learn.
            del self.network.pooler
            self.network.pooler = None
        self.tokenizer, self.usage = tokenizer, usage
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.dense = nn.Sequential(*map(final_layer, usage.dense))

    @classmethod
    def open(cls, name: str, fallback_prompt: str | None = None) -> "Pretrained":
        """Load a model by its name on the Hugging Face hub, or from a folder.

        If its files give no prompt, it gets `fallback_prompt`, by default that of its model card.
        """
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            prompt = known_prompt(name) if fallback_prompt is None else fallback_prompt
            network, tokenizer, usage, dense_weights, reference = _read(name, prompt)
            model = cls(network, tokenizer, usage)
            model.dense.load_state_dict(dense_weights)
        except Exception as error:  # the libraries raise many kinds of exception for invalid files
            is_sentence = isinstance(error, OSError | ValueError | RuntimeError)
            reason = textwrap.shorten(str(error) if is_sentence else repr(error), 250)
            raise InputError(f"cannot load the encoder {name!r}: {reason}") from error
        model.name, model.reference = name, reference
        return model

    def save(self, folder: Path) -> None:
        """Save everything but the weights."""
        write_json(folder / "network.json", self.config)
        write_json(folder / "usage.json", self.usage.to_json())
        write_text(folder / "tokenizer.json", self.tokenizer.to_str())

    @classmethod
    def load(cls, folder: Path) -> "Pretrained":
        """Rebuild the model that `save` wrote, with random weights."""
        import tokenizers
        import transformers

        settings = _without_unsafe_keys(read_json(folder / "network.json"))
        network = transformers.AutoModel.from_config(
            transformers.AutoConfig.for_model(**settings),
            dtype=torch.float32,
            trust_remote_code=False,
        )
        with reading(folder / "tokenizer.json"):
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        return cls(network, tokenizer, Usage(**read_json(folder / "usage.json")))


def _without_unsafe_keys(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {
        key: _without_unsafe_keys(value)
        for key, value in config.items()
        if not any(unsafe in str(key) for unsafe in _UNSAFE_KEYS)
    }


def _read(name: str, fallback_prompt: str) -> Parts:
    from transformers import AutoTokenizer

    folder = model_folder(name)
    if (folder / "modules.json").is_file():
        return read_with_library(name, folder, fallback_prompt)
    check_config(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    network = load_network(name, folder, tokenizer)
    limit = min(tokenizer.model_max_length, LONGEST_DEFAULT, positions(network))
    return Parts(network, tokenizer.backend_tokenizer, Usage(limit, prompt=fallback_prompt), {})
