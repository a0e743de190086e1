"""Several short texts in one row of a transformer's input, so that little of it is padding.

It also leaves few shapes, so a packed encoder does not need `use_plain_gelu`.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# The models that get word order from position embeddings that they are given, and from the
# distances between tokens, which packing keeps.
PACKABLE = ("bert", "roberta", "xlm-roberta", "mpnet")
_ROW_MULTIPLE = 16


def has_readable_lengths(mask: Tensor) -> bool:
    """Whether the lengths can be read cheaply: a GPU would stall, and a trace would fix them."""
    return mask.is_cpu and not torch.compiler.is_compiling()


def worth_packing(mask: Tensor) -> bool:
    return has_readable_lengths(mask) and bool(mask.float().mean() < 0.85)


def token_states(network: Any, inner_layer: int | None = None, **inputs: Tensor) -> Tensor:
    """The last layer's states [N, L, D], or [N, L, 2D] with an inner layer's after them."""
    if inner_layer is None:
        return network(**inputs).last_hidden_state
    output = network(**inputs, output_hidden_states=True)
    return torch.cat([output.last_hidden_state, output.hidden_states[inner_layer]], -1)


def packed_states(
    network: Any,
    inputs: Tensor,
    mask: Tensor,
    ids: Tensor | None = None,
    inner_layer: int | None = None,
) -> Tensor:
    """Token vectors [N, L, D] and their mask [N, L] -> the `token_states` of a padded pass.

    Each text keeps its own positions and attends only to itself. `ids` [N, L] are the tokens, if
    the padded pass would be given those and not their vectors.
    """
    count, longest = mask.shape
    width = -(-longest // _ROW_MULTIPLE) * _ROW_MULTIPLE
    starts, rows = _first_fit(mask.sum(1).numpy(), width)
    places = torch.from_numpy(starts)[:, None] + torch.arange(longest)

    sources = torch.full((rows * width,), -1)
    sources[places[mask]] = mask.flatten().nonzero()[:, 0]
    owners = (sources // longest).view(rows, 1, width)
    sources = sources.clamp(min=0).view(rows, width)
    apart = owners[..., None] != owners[..., None, :]
    states = token_states(
        network,
        inner_layer,
        inputs_embeds=F.embedding(sources, inputs.flatten(0, 1)),
        position_ids=_position_ids(network, mask, ids).flatten()[sources],
        token_type_ids=torch.zeros_like(sources),
        attention_mask=apart.to(inputs.dtype) * -1e9,
    )
    return states.flatten(0, 1).index_select(0, (places * mask).flatten()).view(count, longest, -1)


def _position_ids(network: Any, mask: Tensor, ids: Tensor | None) -> Tensor:
    """[N, L], as the network would number them itself."""
    if network.config.model_type == "bert":
        return torch.arange(mask.shape[1]).expand_as(mask)
    # The others count on from their padding token's id, and do not count that token.
    padding = network.embeddings.padding_idx
    counted = mask if ids is None else mask & (ids != padding)
    return counted.cumsum(1) * counted + padding


def _first_fit(lengths: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    """Where each text starts when rows of this width are laid end to end, and how many rows."""
    used = np.zeros_like(lengths)
    starts = np.empty_like(lengths)
    for text in (-lengths).argsort(kind="stable"):
        row = (used + lengths[text] <= width).argmax()
        starts[text] = row * width + used[row]
        used[row] += lengths[text]
    return starts, int(np.count_nonzero(used))
