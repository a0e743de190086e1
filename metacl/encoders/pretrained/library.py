"""A sentence-transformers model: that library loads it, and we copy it.

The copy can be trained, saved as data and exported like every other encoder. It comes with the
library's own embeddings of a few texts, so that it can be checked before it is used.
"""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from metacl.encoders.pretrained.networks import check_config, length_limit, load_network
from metacl.encoders.pretrained.usage import PROMPT_SLOT, Usage
from metacl.errors import InputError
from metacl.storage import read_json

PROBES = ["Where is my card?", "fee", "I paid 25 € twice, on 3 May.\nPlease REFUND one"]
_SUPPORTED = {"Transformer", "Pooling", "Dense", "Normalize", "LayerNorm", "Dropout"}
_TEXT_SLOT = "{text}"


class Parts(NamedTuple):
    """A loaded model, the weights of `usage.dense`, and the library's embeddings of `PROBES`."""

    network: Any
    tokenizer: Any
    usage: Usage
    dense_weights: dict[str, Tensor]
    reference: Tensor | None = None


def read_with_library(name: str, folder: Path, fallback_prompt: str) -> Parts:
    from sentence_transformers import SentenceTransformer

    network_folder = _network_folder(folder)
    check_config(network_folder)
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
    model: Any = SentenceTransformer(
        str(folder),
        device="cpu",
        trust_remote_code=False,
        local_files_only=True,
        model_kwargs={"dtype": torch.float32},
    )
    first, pooling, *later = model
    # Loaded again, since the library does not tell of missing weights and has its own class for T5.
    network = load_network(name, network_folder, first.tokenizer, first.config)
    backend = first.tokenizer.backend_tokenizer  # the library may have added lower-casing to it
    modes = pooling.pooling_mode
    stated = first.processing_kwargs.get("text", {}).get("max_length") or model.max_seq_length
    usage = Usage(
        length_limit(network, stated or first.tokenizer.model_max_length),
        [modes] if isinstance(modes, str) else list(modes),
        _classification_prompt(model) or fallback_prompt,
        pooling.include_prompt,
    )
    usage.dense, weights = _final_layers(later, pooling.get_embedding_dimension(), model)
    # One at a time, since padding on the left would make them depend on each other.
    embeddings = model.encode(PROBES, prompt=usage.prompt, batch_size=1, convert_to_tensor=True)
    if "message" in first.modality_config:
        _copy_chat_template(first, backend, usage)
    first.to("meta")  # frees the library's copy, which would wait for the garbage collector
    return Parts(network, backend, usage, weights, embeddings)


def _network_folder(folder: Path) -> Path:
    """The transformer's folder, once modules.json is seen to name only what can be copied."""
    modules = read_json(folder / "modules.json")
    kinds = [re.sub(r"^sentence_transformers\.(.*\.)?", "", each["type"]) for each in modules]
    for kind, path in zip(kinds, (Path(each["path"]) for each in modules), strict=True):
        if kind not in _SUPPORTED:
            raise InputError(f"its sentence-transformers module {kind} is not supported")
        if path.anchor or ".." in path.parts:
            raise InputError(f"it names {str(path)!r}, which is outside its folder")
    if kinds[:2] != ["Transformer", "Pooling"]:
        raise InputError("its first two modules are not a Transformer and a Pooling")
    return folder / modules[0]["path"]


def _classification_prompt(model: Any) -> str:
    """Of the model's prompts, the one for classification, or else its default."""
    prompts = {name.lower(): prompt for name, prompt in model.prompts.items()}
    return prompts.get("classification") or model.prompts.get(model.default_prompt_name) or ""


def _final_layers(
    modules: list[Any], size: int, model: Any
) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
    """The specs and the weights of the layers after the pooling."""
    modules = [module for module in modules if type(module).__name__ != "Dropout"]
    if modules and type(modules[-1]).__name__ == "Normalize":
        modules.pop()  # the encoder's `normalize` setting decides that
    specs = []
    for module in modules:
        if type(module).__name__ == "Dense":
            specs.append(module.get_config_dict())
            size = module.out_features
        else:
            kind = {"Normalize": "normalize", "LayerNorm": "layer_norm"}[type(module).__name__]
            specs.append({"kind": kind, "out_features": size})
    if model.truncate_dim and model.truncate_dim < size:
        specs.append({"kind": "truncate", "out_features": model.truncate_dim})
    return specs, torch.nn.Sequential(*modules).state_dict()


def _copy_chat_template(transformer: Any, backend: Any, usage: Usage) -> None:
    """Copy a chat template: its start into `usage`, its end into the tokenizer's special tokens.

    That way the end survives when a long text is cut, and a saved model holds no template to run.
    """
    from jinja2 import TemplateError
    from tokenizers.processors import TemplateProcessing

    def rendered(prompt: str) -> list[str]:
        formatter = transformer.input_formatter
        messages = formatter.batch_to_message("text", {"text": [_TEXT_SLOT]})[1]["message"]
        if prompt:
            messages = formatter.prepend_prompt_to_messages(messages, prompt)
        options = transformer.processing_kwargs.get("chat_template", {}) | {"tokenize": False}
        return transformer.tokenizer.apply_chat_template(messages[0], **options).split(_TEXT_SLOT)

    start, end = rendered(usage.prompt)
    usage.chat_starts, usage.pool_prompt = [rendered("")[0]], True
    with suppress(TemplateError):  # the prompt is a system message, which some templates refuse
        usage.chat_starts.append(rendered(PROMPT_SLOT)[0])
    if usage.before_text(usage.prompt) != start:  # as when the template trims the prompt
        usage.prompt = usage.prompt.strip()
    backend.no_padding()
    backend.no_truncation()
    text, whole = (backend.encode(each, add_special_tokens=False) for each in ("a", f"a{end}"))
    closing = {"id": "end", "ids": whole.ids[len(text) :], "tokens": whole.tokens[len(text) :]}
    backend.post_processor = TemplateProcessing(single="$A end", special_tokens=[closing])
