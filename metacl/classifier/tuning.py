"""Fine-tuning an encoder on a user's examples, with the same `Trainer` as meta-training."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from metacl.augment import PervasiveDropout
from metacl.classifier.presets import BATCH, PRESETS, Preset
from metacl.data import Corpus
from metacl.encoders import Encoder, TransformerEncoder
from metacl.episodes import BatchSampler, Curriculum, TextPool, make_stages, schedule_temperatures
from metacl.learners import Learner, PrototypeBank
from metacl.learners.multi_label import LabelDirections
from metacl.rates import FixedRates
from metacl.training.loop import Observer, Trainer

# The presets are exported for compatibility with release 0.1.
__all__ = ["PRESETS", "Preset", "tune"]

_RATE, _WIDTH = 1.5e-4, 384  # AdamW's peak rate for a model of that width
_TRAINING_LENGTH = 64
_MOST_WORD_DROPOUT = 0.3


def tune(
    encoder: Encoder,
    corpus: Corpus,
    embeddings: Tensor,
    steps: int,
    seed: int,
    observer: Observer | None = None,
    targets: Tensor | None = None,
    weights: Tensor | None = None,
) -> None:
    """Train `encoder` in place, given its unit embeddings [rows, D] of the corpus.

    Args:
        targets: [rows, C] 1 for each label that a row has, where it can have several.
        weights: [rows] how much each row counts.
    """
    trainer = tuning_trainer(encoder, corpus, embeddings, steps, seed, targets, weights)
    with encoder.shortened(_TRAINING_LENGTH), _eager_attention(encoder):
        trainer.run(observer)
    trainer.learner.zero_grad()


@contextmanager
def _eager_attention(encoder: Encoder) -> Iterator[None]:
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


def tuning_trainer(
    encoder: Encoder,
    corpus: Corpus,
    embeddings: Tensor,
    steps: int,
    seed: int,
    targets: Tensor | None = None,
    weights: Tensor | None = None,
) -> Trainer:
    """The trainer that `tune` runs."""
    learner: Learner
    if targets is None:
        class_ids = torch.from_numpy(corpus.class_ids)
        learner = PrototypeBank(encoder, embeddings, class_ids, weights=weights)
    else:
        learner = LabelDirections(encoder, embeddings, targets, weights=weights)
    learner.to(encoder.device)
    sampler = BatchSampler(corpus, BATCH, seed, TextPool(corpus, PervasiveDropout(), seed=seed))
    stages = make_stages(temperatures=schedule_temperatures("gradual", _MOST_WORD_DROPOUT))
    # Adam's steps add up over a layer's width, so a wider model needs a lower rate.
    rates = FixedRates(learner, "adamw", _RATE * min(1, (_WIDTH / encoder.state_size) ** 1.5))
    return Trainer(learner, sampler, Curriculum(stages, steps), rates, decay=True, seed=seed)
