"""Each kind of head and calibrator in PyTorch, so that it can be traced into an ONNX graph.

A predictor never runs these. They are for the exported `model.onnx`, which gives probabilities to
programs in any language. A test checks each one against its NumPy original.
"""

from functools import singledispatch
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from metacl.prediction import BlendHead, LinearHead, PrototypeHead, Sigmoid, Temperature
from metacl.prediction.heads import NEAREST_SHARE
from metacl.prediction.none import NoneHead


@singledispatch
def traced(part: Any, inputs: Tensor) -> Tensor:
    """A head's scores for embeddings [N, D], or a calibrator's probabilities for scores [N, C]."""
    raise NotImplementedError(f"the kind {part.kind!r} has no form in PyTorch")


@traced.register
def _prototypes(head: PrototypeHead, points: Tensor) -> Tensor:
    if head.whitening is not None:
        points = F.normalize(points @ torch.tensor(head.whitening), dim=1)
    cosines = points @ torch.tensor(head.prototypes).T
    if head.examples is not None:
        nearest = _nearest(head, points, cosines)
        cosines = cosines + NEAREST_SHARE * (nearest - cosines)
    return cosines * torch.tensor(head.class_weights)


@traced.register
def _blend(head: BlendHead, embeddings: Tensor) -> Tensor:
    points = (embeddings - torch.tensor(head.centre)) * torch.tensor(head.column_scales)
    directions = F.normalize(points, dim=1)
    to_prototypes = to_nearest = directions @ torch.tensor(head.prototypes).T
    if head.examples is not None:
        to_nearest = _nearest(head, directions, to_prototypes)
    scores = [points @ torch.tensor(head.coefficients), to_prototypes, to_nearest]
    added = (torch.stack(scores, -1) * torch.tensor(head.score_weights)).sum(-1)
    return added if head.biases is None else added + torch.tensor(head.biases)


@traced.register
def _linear(head: LinearHead, embeddings: Tensor) -> Tensor:
    return embeddings @ torch.tensor(head.weights) + torch.tensor(head.biases)


@traced.register
def _none(head: NoneHead, embeddings: Tensor) -> Tensor:
    """[N, D] -> [N, 1] the probability that no class fits."""
    centred, parts = embeddings - torch.tensor(head.centre), torch.tensor(head.parts)
    lengths = (centred.square() @ parts + 1e-12).sqrt()
    points = centred * ((torch.tensor(head.part_scales) / lengths) @ parts.T)
    groups = (
        head.examples,
        head.prototypes,
        head.mean_prototype,
        head.background,
        head.none_examples,
    )
    logits = float(head.bias) + sum(
        weight * (points @ torch.tensor(group).T).amax(1, keepdim=True)
        for weight, group in zip(head.weights.tolist(), groups, strict=True)
        if group is not None
    )
    return torch.as_tensor(logits).sigmoid()


def _nearest(head: BlendHead | PrototypeHead, points: Tensor, like: Tensor) -> Tensor:
    """Each point's cosine to each class's nearest example, in the shape [N, C] of `like`."""
    to_examples = points @ torch.tensor(head.examples).T
    classes = torch.tensor(head.example_classes).expand_as(to_examples)
    return torch.full_like(like, -1).scatter_reduce(1, classes, to_examples, "amax")


@traced.register
def _temperature(calibrator: Temperature, scores: Tensor) -> Tensor:
    logits = scores / calibrator.temperature
    if calibrator.biases is not None:
        logits = logits + torch.tensor(calibrator.biases, dtype=logits.dtype)
    return logits.softmax(1)


@traced.register
def _sigmoid(calibrator: Sigmoid, scores: Tensor) -> Tensor:
    return scores.sigmoid()
