"""Fine-tuning an encoder on a user's examples, with the same `Trainer` as meta-training."""

import torch

from metacl.augment import PervasiveDropout
from metacl.classifier.presets import BATCH
from metacl.data import Corpus
from metacl.encoders.transformer import eager_attention
from metacl.episodes import BatchSampler, Curriculum, TextPool, make_stages, schedule_temperatures
from metacl.learners import Learner
from metacl.prediction import Examples
from metacl.rates import FixedRates
from metacl.training.loop import Observer, Trainer

_RATE, _WIDTH = 1.5e-4, 384  # AdamW's peak rate for a model of that width
_TRAINING_LENGTH = 64
_MOST_WORD_DROPOUT = 0.3


def tune(
    learner: Learner, rows: Examples, steps: int, seed: int, observer: Observer | None = None
) -> None:
    """Train the learner's encoder in place, on the rows that the learner was made for."""
    encoder, trainer = learner.encoder, tuning_trainer(learner, rows, steps, seed)
    with torch.enable_grad(), encoder.shortened(_TRAINING_LENGTH), eager_attention(encoder):
        trainer.run(observer)
    learner.eval().zero_grad()


def tuning_trainer(learner: Learner, rows: Examples, steps: int, seed: int) -> Trainer:
    """The trainer that `tune` runs."""
    encoder, corpus = learner.encoder, Corpus(rows.texts, rows.labels)
    learner.to(encoder.device)
    sampler = BatchSampler(corpus, BATCH, seed, TextPool(corpus, PervasiveDropout(), seed=seed))
    stages = make_stages(temperatures=schedule_temperatures("gradual", _MOST_WORD_DROPOUT))
    # Adam's steps add up over a layer's width, so a wider model needs a lower rate.
    rates = FixedRates(learner, "adamw", _RATE * min(1, (_WIDTH / encoder.state_size) ** 1.5))
    return Trainer(learner, sampler, Curriculum(stages, steps), rates, decay=True, seed=seed)
