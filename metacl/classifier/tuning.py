"""Fine-tuning an encoder on a user's examples: one more configuration of the training loop."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from metacl.augment import PervasiveDropout
from metacl.data import Corpus
from metacl.encoders import Encoder
from metacl.encoders.pretrained import MINILM
from metacl.episodes import BatchSampler, Curriculum, TextPool, make_stages, schedule_temperatures
from metacl.learners import PrototypeBank
from metacl.rates import FixedRates
from metacl.training.loop import Observer, Trainer

_BATCH = 32
_RATE, _WIDTH = 1.5e-4, 384  # AdamW's peak rate for a model of that width
_TRAINING_LENGTH = 64
_MOST_WORD_DROPOUT = 0.3
_ROWS_PER_STEP = 5  # more steps than this overfit a small file
# With fewer rows, fine-tuning a preset's encoder loses on some tasks what it gains on others.
FEWEST_ROWS_TO_TUNE = 100


class Preset(NamedTuple):
    """The encoders unless one is named, and the usual and the most steps.

    Attributes:
        encoder: the one that is fine-tuned.
        companions: those that stay frozen beside it.
    """

    encoder: str
    usual_steps: int
    most_steps: int
    companions: tuple[str, ...] = ()

    def steps(self, rows: int) -> int:
        """Fewer than usual for a small file, and up to two passes over a large one."""
        two_passes = min(2 * rows // _BATCH, self.most_steps)
        return max(min(self.usual_steps, math.ceil(rows / _ROWS_PER_STEP)), two_passes)


E5_SMALL, E5_BASE = "intfloat/e5-small-v2", "intfloat/e5-base-v2"
PRESETS = {
    "instant": Preset(MINILM, 0, 0, (E5_SMALL,)),
    "fast": Preset(MINILM, 60, 300, (E5_SMALL,)),
    "best": Preset("sentence-transformers/all-mpnet-base-v2", 80, 2000, (E5_SMALL, E5_BASE)),
}


def tune(
    encoder: Encoder,
    corpus: Corpus,
    embeddings: Tensor,
    steps: int,
    seed: int,
    observer: Observer | None = None,
) -> None:
    """Train `encoder` in place, given its unit embeddings [rows, D] of the corpus."""
    learner = PrototypeBank(encoder, embeddings, torch.from_numpy(corpus.class_ids))
    learner.to(encoder.device)
    sampler = BatchSampler(corpus, _BATCH, seed, TextPool(corpus, PervasiveDropout(), seed=seed))
    stages = make_stages(temperatures=schedule_temperatures("gradual", _MOST_WORD_DROPOUT))
    # Adam's steps add up over a layer's width, so a wider model needs a lower rate.
    rates = FixedRates(learner, "adamw", _RATE * min(1, (_WIDTH / encoder.state_size) ** 1.5))
    trainer = Trainer(learner, sampler, Curriculum(stages, steps), rates, decay=True, seed=seed)
    with encoder.shortened(_TRAINING_LENGTH):
        trainer.run(observer)
    learner.zero_grad()
