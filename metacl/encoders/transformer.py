"""Any Hugging Face encoder, with entity markers for relations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from metacl.encoders.base import Dropout, Encoder, Featurised, Tokens
from metacl.encoders.pooling import POOLINGS, states_at
from metacl.encoders.precision import Precision, autocast
from metacl.encoders.pretrained import MINILM, Pretrained
from metacl.encoders.pretrained.activations import use_plain_gelu
from metacl.encoders.pretrained.adapter import add_adapter
from metacl.encoders.pretrained.library import PROBES
from metacl.encoders.pretrained.networks import positions
from metacl.encoders.pretrained.packing import PACKABLE, packed_states, token_states, worth_packing
from metacl.errors import InputError, unknown
from metacl.reading.tokens import TextReader
from metacl.reading.truncation import tokens_to_keep
from metacl.text import Span, spans_of

# Markers start as these tokens' vectors: the head's opening and closing one, then the tail's.
_MARKER_SEEDS = "[]{}"
_HEAD_OPENS, _TAIL_OPENS = 1, 3
_USUAL_WIDTH = 384


class TransformerEncoder(Encoder):
    """A pretrained transformer, pooled as its authors intend unless told otherwise.

    Args:
        model: a name on the Hugging Face hub, or a folder.
        pooling: `mean`, `cls`, `max` or `lasttoken`, in place of the model's own.
        prompt: text to put before each input, in place of the model's own.
        max_length: the most tokens kept of a text; by default the model's limit.
        normalize: scale embeddings to length 1.
        dropout: replaces the model's own dropout rates.
        train_words: whether the token embeddings are trained.
        frozen_layers: how many of the lowest layers are not trained, with the embeddings.
        precision: `auto` is bf16 where the hardware has it.
        alike_markers: give the head and the tail the same markers, so that swapping the halves of
            an embedding swaps the entities.
        inner_layer: also average this layer's states, counting from 1, as a second part of the
            embedding. Inner layers keep more of a text's style and syntax than the last.
        adapter_rank: train only a low-rank adapter of this rank, in the layers that are not frozen.
        layers: keep only this many of the lowest layers, or those in a list that counts from 1,
            for a smaller and faster encoder. `inner_layer` and `frozen_layers` count the kept ones.
        relations: enclose the head and the tail in marker tokens, and join the states at the two
            opening markers. A text without entities gives its pooled state twice.
    """

    def __init__(
        self,
        model: Any = MINILM,
        pooling: str | None = None,
        prompt: str | None = None,
        max_length: Annotated[int, Field(ge=8)] | None = None,
        normalize: bool = False,
        dropout: Dropout | None = None,
        train_words: bool = False,
        frozen_layers: NonNegativeInt = 0,
        precision: Precision = "auto",
        alike_markers: bool = False,
        inner_layer: PositiveInt | None = None,
        adapter_rank: PositiveInt | None = None,
        layers: PositiveInt | list[PositiveInt] | None = None,
        *,
        relations: bool = False,
    ) -> None:
        super().__init__(precision)
        if pooling and pooling not in POOLINGS:
            raise unknown("pooling", pooling, POOLINGS)
        self.settings = {
            "pooling": pooling,
            "prompt": prompt,
            "max_length": max_length,
            "normalize": normalize,
            "dropout": dropout,
            "train_words": train_words,
            "frozen_layers": frozen_layers,
            "precision": precision,
            "alike_markers": alike_markers,
            "inner_layer": inner_layer,
            "adapter_rank": adapter_rank,
            "layers": layers,
            "relations": relations,
        }
        self.source = model if isinstance(model, Pretrained) else _open_checked(str(model))
        self.name = self.source.name
        self.network, self.normalize = self.source.network, normalize
        if layers:
            self._keep_layers(range(1, layers + 1) if isinstance(layers, int) else layers)
        usage = self.source.usage
        self.poolings = [pooling] if pooling else usage.pooling
        self.prompt = usage.before_text(usage.prompt if prompt is None else prompt)
        self.max_length = max_length or usage.max_length
        if self.max_length > positions(self.network):
            raise InputError(f"max_length {max_length} is more than the encoder has positions for")
        self._unpooled = self._count_unpooled_tokens()
        config = self.network.config
        self.packs = config.model_type in PACKABLE and not getattr(config, "is_decoder", False)
        if not self.packs:
            use_plain_gelu(self.network)

        self.markers = self._new_markers() if relations else None
        self.dense = nn.Sequential() if pooling or relations else self.source.dense
        self.state_size = config.hidden_size
        # A wider model reads fewer tokens at a time, so that a pass takes no more memory.
        self.tokens_per_pass //= max(1, self.state_size // _USUAL_WIDTH)
        self.size = self.state_size * (2 if relations else len(self.poolings))
        if len(self.dense):
            self.size = usage.dense[-1]["out_features"]
        self.inner_layer = inner_layer
        if inner_layer:
            if inner_layer > (depth := len(self._blocks())):
                raise InputError(f"inner_layer is {inner_layer}, and the encoder has {depth}")
            self.size += self.state_size
        self._prepare_training(train_words, frozen_layers, adapter_rank, dropout)

    def _keep_layers(self, numbers: Sequence[int]) -> None:
        blocks, config = self._blocks(), self.network.config
        if len(blocks) != getattr(config, "num_hidden_layers", None):
            raise InputError(f"the layers of a {config.model_type} model cannot be taken apart")
        if list(numbers) != sorted(set(numbers)):
            raise InputError("layers must be listed in rising order, each once")
        if numbers[-1] > len(blocks):
            raise InputError(f"layers goes up to {numbers[-1]}, and the encoder has {len(blocks)}")
        for number in range(len(blocks), 0, -1):
            if number not in numbers:
                del blocks[number - 1]
        config.num_hidden_layers = len(numbers)

    def _prepare_training(
        self, train_words: bool, frozen_layers: int, adapter_rank: int | None, dropout: float | None
    ) -> None:
        self.network.get_input_embeddings().requires_grad_(train_words)
        if adapter_rank:
            self.network.requires_grad_(False)
            add_adapter(self._blocks()[frozen_layers:], adapter_rank)
        elif frozen_layers:
            self.network.requires_grad_(False)
            self._blocks()[frozen_layers:].requires_grad_(True)
        for module in self.network.modules():
            if dropout is not None and isinstance(module, nn.Dropout):
                module.p = dropout
        self.train()

    @property
    def part_sizes(self) -> list[int]:
        if self.inner_layer:
            return [self.size - self.state_size, self.state_size]
        return [self.size]

    @property
    def reader(self) -> TextReader:
        source = self.source
        return TextReader(source.tokenizer, self.max_length, self.prompt, source.usage.lower_case)

    def _count_unpooled_tokens(self) -> int:
        """How many tokens at the start of each text the pooling leaves out."""
        reader = self.reader
        if reader.text_room < 1:
            raise InputError(f"a max_length of {self.max_length} leaves no room for the text")
        skips_prompt = self.prompt and not self.source.usage.pool_prompt
        return len(reader.opening) + reader.room - reader.text_room if skips_prompt else 0

    def _new_markers(self) -> nn.Embedding:
        """The markers' embedding table. Row 0 stands for "no marker", and is unused."""
        kinds = list(_MARKER_SEEDS[: 2 if self.settings["alike_markers"] else None])
        seeds = self.source.tokenizer.encode_batch(kinds, add_special_tokens=False)
        ids = torch.tensor([0, *(seed.ids[-1] for seed in seeds)])
        vectors = self.network.get_input_embeddings()(ids)
        return nn.Embedding.from_pretrained(vectors.detach(), freeze=False)

    def _blocks(self) -> nn.ModuleList:
        lists = [module for module in self.network.modules() if isinstance(module, nn.ModuleList)]
        return max(lists, key=len, default=nn.ModuleList())

    def layer_groups(self) -> dict[str, list[nn.Parameter]]:
        """Four groups: the lower, middle and upper third of the layers, and all other weights."""
        blocks = self._blocks()
        thirds: dict[str, list[nn.Parameter]] = {"lower": [], "middle": [], "upper": []}
        for number, block in enumerate(blocks):
            list(thirds.values())[3 * number // len(blocks)].extend(block.parameters())
        thirds["upper"] += self.dense.parameters()
        placed = {weight for weights in thirds.values() for weight in weights}
        return {"embeddings": [w for w in self.parameters() if w not in placed], **thirds}

    def featurise(self, texts: list[str]) -> list[Featurised]:
        """For each text, [L, 2]: the token id, and the entity marker's number (0 for a token)."""
        reader = self.reader
        marked = [text for text in texts if self.markers is not None and spans_of(text)]
        done = {
            text: self._marked(reader, encoding, spans_of(text)[:2])
            for text, encoding in zip(marked, reader.whole(marked), strict=True)
        }
        plain = [text for text in texts if text not in done]
        for text, ids, was_cut in zip(plain, *reader.token_ids(plain), strict=True):
            features = np.zeros((len(ids), 2), dtype=np.int32)
            features[:, 0] = ids
            done[text] = Featurised(features, was_cut)
        return [done[text] for text in texts]

    def _marked(self, reader: TextReader, encoding: Any, spans: tuple[Span, ...]) -> Featurised:
        """A text with markers around its entities, cut to the limit so that they are kept."""
        starts, ends = np.array(encoding.offsets).reshape(-1, 2).T - len(self.prompt)
        places = []
        for start, end in spans:
            first = int((ends <= start).sum())
            # Where markers meet, a closing one goes before an opening one.
            places += [first - 0.3, max(int((starts < end).sum()) - 0.7, first - 0.2)]
        order = np.argsort([*places, *range(len(starts))], kind="stable")
        # Markers are negative numbers here.
        ids = np.array([*range(-1, -len(places) - 1, -1), *encoding.ids])[order]
        markers = order.argsort()[: len(places)].reshape(-1, 2).tolist()
        kept = ids[tokens_to_keep(len(ids), markers, reader.room)]
        row = np.array([*reader.opening, *kept.tolist(), *reader.closing], dtype=np.int32)
        return Featurised(np.stack([row, -row], 1).clip(min=0), len(kept) < len(ids))

    def _passes(self, lengths: np.ndarray) -> list[np.ndarray]:
        """One packed pass for a small batch on a CPU; otherwise passes of similar length."""
        size = max(lengths.sum(), len(lengths) * lengths.max() / 4)
        if self.packs and self.device.type == "cpu" and size <= self.tokens_per_pass:
            return [np.arange(len(lengths))]
        return super()._passes(lengths)

    def encode_tokens(self, tokens: Tokens, inner_layer: int | None = None) -> Tensor:
        ids, markers = tokens.features.unbind(-1)
        inputs = self.network.get_input_embeddings()(ids)
        if self.markers is not None:
            rows = (markers - 1) % (self.markers.num_embeddings - 1) + 1
            inputs = torch.where(markers[..., None] > 0, self.markers(rows), inputs)
        if self.packs and worth_packing(tokens.mask):
            plain_ids = ids if self.markers is None else None
            return packed_states(self.network, inputs, tokens.mask, plain_ids, inner_layer)
        given = {"input_ids": ids} if self.markers is None else {"inputs_embeds": inputs}
        return token_states(self.network, inner_layer, **given, attention_mask=tokens.mask.long())

    def encode(self, tokens: Tokens) -> Tensor:
        return self._pool(self.encode_tokens(tokens, self.inner_layer), tokens)

    def check_room_for_pairs(self) -> None:
        if 2 * self.max_length > (room := positions(self.network)):
            raise InputError(f"two texts must fit in one pass; set encoder.max_length={room // 2}")

    def in_pairs(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """[N, 2, size] two texts are read in one pass, and each is pooled over its own tokens."""
        firsts, seconds = (self._rows(texts) for texts in zip(*pairs, strict=True))
        tokens = self._pad([np.concatenate(rows) for rows in zip(firsts, seconds, strict=True)])
        with autocast(self.precision, self.device):
            states = self.encode_tokens(tokens, self.inner_layer)
            first, second = self._pad(firsts), self._pad(seconds)
            places = first.mask.sum(1, keepdim=True) + second.mask.cumsum(1) - 1
            later = states.take_along_dim(places[..., None], 1)
            parts = [self._pool(states[:, : first.mask.shape[1]], first), self._pool(later, second)]
        return torch.stack(parts, 1)

    def _pool(self, states: Tensor, tokens: Tokens) -> Tensor:
        states, mask = self._at_least_fp32(states), tokens.mask
        if self.inner_layer:
            states, inner_states = states.chunk(2, -1)
        if self._unpooled:
            mask = mask & (mask.cumsum(1) > self._unpooled)
        parts = [POOLINGS[mode](states, mask) for mode in self.poolings]
        if self.markers is not None:
            openings = [tokens.features[..., 1] == kind for kind in (_HEAD_OPENS, _TAIL_OPENS)]
            parts = [
                torch.where(at.any(1, keepdim=True), states_at(states, at), parts[0])
                for at in openings
            ]
        embeddings = self._at_least_fp32(self.dense(torch.cat(parts, -1)))
        if self.inner_layer:
            parts = [embeddings, POOLINGS["mean"](inner_states, mask)]
            return torch.cat([F.normalize(part, dim=-1) for part in parts], -1) / 2**0.5
        return F.normalize(embeddings, dim=-1) if self.normalize else embeddings

    def save_assets(self, folder: Path) -> None:
        self.source.save(folder)

    @staticmethod
    def read_assets(folder: Path) -> Pretrained:
        return Pretrained.load(folder)


@contextmanager
def eager_attention(encoder: Encoder) -> Iterator[None]:
    """On a CPU, fused attention's backward pass over short texts can take half of a step's time."""
    is_on_cpu = isinstance(encoder, TransformerEncoder) and encoder.device.type == "cpu"
    network: Any = encoder.network if is_on_cpu else None
    if network is None or getattr(network.config, "_attn_implementation", None) != "sdpa":
        yield
        return
    network.set_attn_implementation("eager")
    try:
        yield
    finally:
        network.set_attn_implementation("sdpa")


def _open_checked(name: str) -> Pretrained:
    """Open a model, and check that it gives the same embeddings as sentence-transformers."""
    source = Pretrained.open(name)
    if (expected := source.reference) is not None:
        with torch.no_grad():
            found = TransformerEncoder(source, precision="fp32").eval()(PROBES)
        if found.shape != expected.shape or not torch.allclose(
            F.normalize(found), F.normalize(expected), atol=1e-4
        ):
            raise InputError(
                f"cannot load the encoder {name!r}: it has a setting that is not supported, so its "
                "embeddings would differ from those that sentence-transformers gives"
            )
    return source
