"""A Hugging Face model with its tokenizer, and how sentence-transformers says to use it."""

import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from metacl.encoders.prompts import known_prompt
from metacl.errors import InputError
from metacl.storage import read_json, reading, write_json, write_text

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_LONGEST_DEFAULT = 512
_ACTIVATIONS = {kind.__name__: kind for kind in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU)}
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# Config keys through which a model's files can ask for other files, code or kernels.
_UNSAFE_KEYS = ("implementation", "auto_map", "quantization_config", "name_or_path", "backbone")


@dataclass
class Usage:
    """How a model turns token states into an embedding. `dense` describes its final layers."""

    max_length: int
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    prompt: str = ""
    pool_prompt: bool = True
    lower_case: bool = False
    dense: list[dict[str, Any]] = field(default_factory=list)


class Pretrained:
    """A `network` from token ids to states, its `tokenizer`, `dense` layers and `usage`."""

    name: str | None = None
    """The name or folder that it was opened from, unless it is a saved encoder's own copy."""

    def __init__(self, network: Any, tokenizer: Any, usage: Usage) -> None:
        self.config = _without_unsafe_keys(network.config.to_dict())
        self.network = network.get_encoder() if network.config.is_encoder_decoder else network
        if getattr(self.network, "pooler", None) is not None:
            del (
                self.network.pooler
            )  # or None stays registered as a child, which learn2learn trips on
            self.network.pooler = None
        self.tokenizer, self.usage = tokenizer, usage
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.dense = nn.Sequential(*map(_dense_layer, usage.dense))

    @classmethod
    def open(cls, name: str, fallback_prompt: str | None = None) -> "Pretrained":
        """By its name on the Hugging Face hub, or from a folder.

        If its files give no prompt, it gets `fallback_prompt`, by default that of its model card.
        """
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network, loading = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
            unused = ("pooler", "decoder")
            if lacking := [key for key in loading["missing_keys"] if not key.startswith(unused)]:
                raise ValueError(f"its files lack {len(lacking)} weights, such as {min(lacking)}")
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            if len(tokenizer) <= len(tokenizer.all_special_ids):
                raise ValueError("it has no tokenizer files")
            usage = Usage(min(tokenizer.model_max_length, _LONGEST_DEFAULT, positions(network)))
            dense_weights = _read_sentence_transformer(name, usage)
            if not usage.prompt:
                usage.prompt = known_prompt(name) if fallback_prompt is None else fallback_prompt
            model = cls(network, tokenizer.backend_tokenizer, usage)
            model.name = name
        except (OSError, ValueError, AttributeError, RuntimeError, SafetensorError) as error:
            reason = textwrap.shorten(str(error), 250)
            raise InputError(f"cannot load the encoder {name!r}: {reason}") from error
        for layer, weights in zip(model.dense, dense_weights, strict=True):
            layer.load_state_dict(weights)
        return model

    def save(self, folder: Path) -> None:
        """Everything but the weights."""
        write_json(folder / "network.json", self.config)
        write_json(folder / "usage.json", asdict(self.usage))
        write_text(folder / "tokenizer.json", self.tokenizer.to_str())

    @classmethod
    def load(cls, folder: Path) -> "Pretrained":
        """What `save` wrote, with random weights."""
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


def _dense_layer(spec: dict[str, Any]) -> nn.Module:
    activation = spec["activation_function"].rpartition(".")[2]
    if activation not in _ACTIVATIONS or spec.get("use_residual"):
        raise InputError(f"a Dense module with {activation} or a residual is not supported")
    linear = nn.Linear(spec["in_features"], spec["out_features"], spec["bias"])
    layer = nn.Sequential()
    layer.add_module("linear", linear)
    layer.add_module("activation", _ACTIVATIONS[activation]())
    return layer


def _read_sentence_transformer(name: str, usage: Usage) -> list[dict[str, torch.Tensor]]:
    """Fill in `usage` from the model's files, if it has them. Returns its Dense weights."""
    from transformers.utils import cached_file

    def find(file: str) -> str | None:
        return cached_file(
            name,
            file,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )

    def read(file: str) -> Any:
        path = find(file)
        return read_json(Path(path)) if path else {}

    modules = read("modules.json")
    if not modules:
        return []
    limits = read("sentence_bert_config.json")
    usage.max_length = limits.get("max_seq_length") or usage.max_length
    usage.lower_case = limits.get("do_lower_case", False)
    general = read("config_sentence_transformers.json")
    prompts = {key.lower(): prompt for key, prompt in general.get("prompts", {}).items()}
    default = (general.get("default_prompt_name") or "").lower()
    usage.prompt = prompts.get("classification") or prompts.get(default) or ""
    weights = []
    for module in modules:
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            spec = read(f"{module['path']}/config.json")
            flagged = [mode for flag, mode in _POOLING_FLAGS.items() if spec.get(flag)]
            modes = spec.get("pooling_mode", flagged)
            usage.pooling = [modes] if isinstance(modes, str) else modes
            usage.pool_prompt = spec.get("include_prompt", True)
        elif kind == "Dense":
            usage.dense.append(read(f"{module['path']}/config.json"))
            weights.append(load_file(cached_file(name, f"{module['path']}/model.safetensors")))
        elif kind not in ("Transformer", "Normalize"):
            raise InputError(f"its sentence-transformers module {kind} is not supported")
    return weights


def positions(network: Any) -> int:
    """The most tokens that it takes. Some, like RoBERTa, start counting after their padding row."""
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    skipped = 0 if padding is None else padding + 1
    return getattr(network.config, "max_position_embeddings", 1 << 30) - skipped
