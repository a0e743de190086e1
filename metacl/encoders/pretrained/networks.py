"""Loading and checking a Hugging Face network and its tokenizer, without running remote code."""

from pathlib import Path
from typing import Any

import torch

from metacl.errors import InputError, warn
from metacl.storage import read_json

LONGEST_DEFAULT = 512
_NO_LIMIT = 1 << 30


def check_config(folder: Path) -> None:
    """Refuse a folder that holds no network that transformers has the code for."""
    from transformers import CONFIG_MAPPING

    if (folder / "adapter_config.json").is_file():
        raise InputError("it is an adapter; merge it into its base model, and save that")
    if not (folder / "config.json").is_file():
        raise InputError("there is no such model, or it has no config.json")
    config = read_json(folder / "config.json")
    if "auto_map" in config and config.get("model_type") not in CONFIG_MAPPING:
        raise InputError("it needs code of its own, which is never run")


def load_network(name: str, folder: Path, tokenizer: Any, config: Any = None) -> Any:
    """The network, with `config` in place of its own if that is given, checked with a tokenizer."""
    from transformers import AutoModel

    network, loading = AutoModel.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        trust_remote_code=False,
    )
    unused = ("pooler", "decoder")
    if lacking := [key for key in loading["missing_keys"] if not key.startswith(unused)]:
        raise InputError(f"its files lack {len(lacking)} weights, such as {min(lacking)}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError("it has no tokenizer files")
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError("its tokenizer is not one that the `tokenizers` library can run")
    _check_token_states(encoder_of(network), tokenizer)
    if "AutoModel" in (getattr(network.config, "auto_map", None) or {}):
        warn(
            f"{name} names code of its own, which is never run; the standard "
            f"{type(network).__name__} is used instead, and may give other embeddings"
        )
    if tokenizer.truncation_side != "right":
        warn(f"{name} is meant to keep the end of a text that is too long; the start is kept")
    return network


def encoder_of(network: Any) -> Any:
    """The network, or its encoder if it also has a decoder."""
    # A T5 that was saved without its decoder says that it has none, yet is built with one.
    has_both = hasattr(network, "encoder") and hasattr(network, "decoder")
    return network.get_encoder() if has_both or network.config.is_encoder_decoder else network


def positions(network: Any) -> int:
    """The most tokens that the network takes. RoBERTa's positions start after its padding index."""
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    skipped = 0 if padding is None else padding + 1
    limit = getattr(network.config, "max_position_embeddings", None) or -1
    return limit - skipped if limit > 0 else _NO_LIMIT


def length_limit(network: Any, stated: int) -> int:
    """The stated length limit, capped by the network's positions; a default if it has neither."""
    limit = min(stated, positions(network))
    return limit if limit < _NO_LIMIT else LONGEST_DEFAULT


def _check_token_states(network: Any, tokenizer: Any) -> None:
    """Refuse a model that gives no state for each token, such as one for images or speech."""
    ids = torch.tensor([tokenizer.encode("a short text")])
    problem = f"a {type(network).__name__} does not give a state for each token of a text"
    try:
        known_tokens = network.get_input_embeddings().num_embeddings
        with torch.no_grad():
            given = {"input_ids": ids.clamp(max=known_tokens - 1)}
            states = network(**given, attention_mask=torch.ones_like(ids)).last_hidden_state
        fits = states.shape == (*ids.shape, network.config.hidden_size)
    except Exception as error:
        raise InputError(problem) from error
    if not fits:
        raise InputError(problem)
    if tokenizer.vocab_size > known_tokens:
        raise InputError(
            f"its tokenizer has {tokenizer.vocab_size:,} tokens, and its network only "
            f"{known_tokens:,}"
        )
