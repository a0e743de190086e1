"""Texts as unit embeddings on the CPU: plainly, or by the fastest path that keeps their labels."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from metacl.classifier.head import Head
from metacl.encoders import Encoder
from metacl.encoders.base import evaluating
from metacl.encoders.prepacked import Int8Linear, prepacked, prepacked_layer

TEXTS_AT_A_TIME = 4096
_FEWEST_WORTH_PREPACKING = 512
_PROBES = 48
_CLOSE_CALL_IN_ERRORS = 3.0


def embed(encoder: Encoder, texts: Sequence[str]) -> Tensor:
    """[N, D]"""
    parts = [torch.empty(0, encoder.size)]
    for start in range(0, len(texts), TEXTS_AT_A_TIME):
        with evaluating(encoder):
            parts.append(F.normalize(encoder(texts[start : start + TEXTS_AT_A_TIME]), dim=1).cpu())
        encoder.forget()
    return torch.cat(parts)


def embed_to_classify(encoder: Encoder, head: Head, texts: Sequence[str]) -> Tensor:
    """[N, D]. Many texts go through prepacked layers, and int8's close calls again in fp32."""
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    distinct, places = list(rows), [rows[text] for text in texts]
    layer = prepacked_layer(encoder) if len(distinct) >= _FEWEST_WORTH_PREPACKING else None
    if layer is None:
        return embed(encoder, distinct)[places]
    twin = prepacked(encoder, layer)
    embeddings = embed(twin, distinct)
    if layer is Int8Linear:
        _settle_close_calls(encoder, head, distinct, embeddings)
    encoder.cut_texts = twin.cut_texts
    return embeddings[places]


def _settle_close_calls(
    encoder: Encoder, head: Head, texts: Sequence[str], embeddings: Tensor
) -> None:
    """The closest calls show how far int8 moves a lead, and so which others it may have turned."""
    tops = [head.cosines(part).topk(2) for part in embeddings.split(_FEWEST_WORTH_PREPACKING)]
    scores, rivals = map(torch.cat, zip(*tops, strict=True))
    leads = scores[:, 0] - scores[:, 1]
    probes, others = leads.argsort().tensor_split([_PROBES])
    embeddings[probes] = embed(encoder, [texts[row] for row in probes.tolist()])
    exact = head.cosines(embeddings[probes]).gather(1, rivals[probes])
    error = (exact[:, 0] - exact[:, 1] - leads[probes]).square().mean().sqrt()
    close = others[leads[others] < _CLOSE_CALL_IN_ERRORS * error]
    embeddings[close] = embed(encoder, [texts[row] for row in close.tolist()])
