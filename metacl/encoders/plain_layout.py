"""The usual layout of a sentence-transformers model, read without that library's slow import.

The layout is a transformer, a pooling, any dense layers, and perhaps a normalisation. Only the
settings listed here are accepted, and a test shows that each gives the library's own embeddings.
A model with anything else is left to the library.
"""

import re
from typing import Any, NamedTuple

from safetensors.torch import load_file
from torch import Tensor

from metacl.encoders.model_files import find_file, read_config
from metacl.encoders.networks import length_limit, load_network
from metacl.encoders.usage import Usage, classification_prompt

MODEL_TYPES = ("bert", "distilbert", "mpnet", "roberta", "xlm-roberta", "t5")
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ON_EMBEDDINGS = dict.fromkeys(["module_input_name", "module_output_name"], "sentence_embedding")
# For the model and each kind of module: the settings that may have any value, and those that
# must have the value given here.
_SETTINGS: dict[str, tuple[set[str], dict[str, Any]]] = {
    "model": (
        {"__version__", "prompts", "default_prompt_name", "similarity_fn_name"},
        {"model_type": "SentenceTransformer", "truncate_dim": None},
    ),
    "Transformer": (
        {"max_seq_length", "do_lower_case"},
        {
            "transformer_task": "feature-extraction",
            "modality_config": {
                "text": {"method": "forward", "method_output_name": "last_hidden_state"}
            },
            "module_output_name": "token_embeddings",
        },
    ),
    "Pooling": (
        {"word_embedding_dimension", "embedding_dimension", "include_prompt", "pooling_mode"}
        | _POOLING_FLAGS.keys(),
        {},
    ),
    "Dense": ({"in_features", "out_features", "bias", "activation_function"}, _ON_EMBEDDINGS),
    "Normalize": (set(), _ON_EMBEDDINGS),
}


class Parts(NamedTuple):
    """A loaded model. `weights` holds the weights of each layer in `usage.dense`."""

    network: Any
    tokenizer: Any
    usage: Usage
    weights: list[dict[str, Tensor]]


class Module(NamedTuple):
    """An entry of modules.json. `config` is None if the module has no such file."""

    kind: str
    folder: str
    config: dict[str, Any] | None


def read_modules(name: str) -> list[Module]:
    """A sentence-transformers model's modules; none for any other model."""
    modules = []
    for entry in read_config(name, "modules.json") or []:
        kind = re.sub(r"^sentence_transformers\.(.*\.)?", "", entry["type"])
        file = "sentence_bert_config.json" if kind == "Transformer" else "config.json"
        has_no_file = entry["type"] == "sentence_transformers.models.Normalize"
        config = None if has_no_file else read_config(name, entry["path"], file)
        modules.append(Module(kind, entry["path"], config))
    return modules


def read_plain_layout(name: str, modules: list[Module]) -> Parts | None:
    """Read the model's parts, or return None if it has another layout."""
    general = read_config(name, "config_sentence_transformers.json") or {}
    if not (_is_known("model", general) and _are_plain(name, modules)):
        return None
    dense = [module for module in modules if module.kind == "Dense"]
    files = [find_file(name, module.folder, "model.safetensors") for module in dense]
    first, pooling = modules[0].config or {}, modules[1].config or {}
    modes = pooling.get("pooling_mode") or [m for f, m in _POOLING_FLAGS.items() if pooling.get(f)]
    if not (modes and all(files)):
        return None
    network, tokenizer = load_network(name)
    usage = Usage(
        length_limit(network, first.get("max_seq_length") or tokenizer.model_max_length),
        [modes] if isinstance(modes, str) else modes,
        classification_prompt(general.get("prompts", {}), general.get("default_prompt_name")),
        pooling.get("include_prompt", True),
        first.get("do_lower_case", False),
        [module.config or {} for module in dense],
    )
    return Parts(network, tokenizer.backend_tokenizer, usage, [load_file(str(f)) for f in files])


def _are_plain(name: str, modules: list[Module]) -> bool:
    kinds = " ".join(module.kind for module in modules)
    return (
        bool(re.fullmatch("Transformer Pooling( Dense)*( Normalize)?", kinds))
        and not modules[0].folder
        and all(module.config or module.kind == "Normalize" for module in modules)
        and all(_is_known(module.kind, module.config or {}) for module in modules)
        and (read_config(name, "config.json") or {}).get("model_type") in MODEL_TYPES
    )


def _is_known(kind: str, config: dict[str, Any]) -> bool:
    free, fixed = _SETTINGS[kind]
    return all(key in free or (key, value) in fixed.items() for key, value in config.items())
