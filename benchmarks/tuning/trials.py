"""Fine-tuning as `fit` does on many tasks. The embeddings are kept, so any head can be tried."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from metacl.classifier.inputs.label_texts import embed_label_texts
from metacl.classifier.presets import E5_SMALL
from metacl.classifier.start import Start
from metacl.classifier.tuning import tuning_trainer
from metacl.data import Corpus
from metacl.data.tasks import Task, balanced_sample
from metacl.encoders import TransformerEncoder
from metacl.encoders.checkpoints import load_tensors, save_tensors
from metacl.encoders.embedder import TorchEmbedder
from metacl.encoders.joined import JoinedEncoder, join_embeddings
from metacl.encoders.pretrained import MINILM
from metacl.learners.blend.blend import Blend, CentredSupport
from metacl.learners.blend.gate import measure, parts_of
from metacl.learners.blend.prototype_bank import PrototypeBank
from metacl.prediction import Examples
from metacl.training.loop import Trainer

KEPT = Path("runs/tuning")
_LENGTH, _FEWEST_ROWS = 48, 26


class Size(NamedTuple):
    """The most classes of a trial, its examples of each, and its steps of fine-tuning.

    The examples are the first of `drawn`, so that sizes with the same `drawn` share their queries.
    """

    ways: int
    shots: int
    steps: int
    drawn: int
    queries: int = 300


class Embeddings(NamedTuple):
    """[N, D], [C, D] and [Q, D] at length 1."""

    examples: Tensor
    names: Tensor
    queries: Tensor


@dataclass(frozen=True)
class Trial:
    """Examples of a task's largest classes, their names, and other rows to ask about."""

    name: str
    steps: int
    examples: Corpus
    names: Examples
    queries: Corpus

    @classmethod
    def of(cls, task: Task, size: Size) -> Self:
        corpus = task.corpus
        largest = np.argsort(-corpus.sizes, kind="stable")[: size.ways]
        fewest = max(_FEWEST_ROWS, size.drawn + 1)
        kept = corpus.only(corpus.classes[c] for c in largest if corpus.sizes[c] >= fewest)
        drawn, rest = kept.draw(size.drawn, 0)
        rows = [np.flatnonzero(drawn.class_ids == c) for c in range(len(drawn.classes))]
        examples = drawn.take(np.sort(np.concatenate([own[: size.shots] for own in rows])))
        words = [corpus.descriptions.get(label, str(label)) for label in examples.classes]
        names = Examples.of(words, [(label,) for label in examples.classes])
        name = f"{task.name}-{size.ways}-{size.shots}"
        return cls(name, size.steps, examples, names, balanced_sample(rest, size.queries))

    @property
    def answers(self) -> Tensor:
        """[Q] the queries' columns."""
        return torch.tensor([self.examples.classes.index(label) for label in self.queries.labels])

    def embedded(self, encoder: TransformerEncoder) -> Embeddings:
        examples, queries = (
            torch.from_numpy(TorchEmbedder(encoder).embed(rows.texts).vectors)
            for rows in (self.examples, self.queries)
        )
        return Embeddings(examples, self.embedded_names(encoder), queries)

    def embedded_names(self, encoder: TransformerEncoder) -> Tensor:
        embed = TorchEmbedder(encoder).embed
        names = embed_label_texts(self.names, {}, lambda texts: embed(texts).vectors)
        return torch.from_numpy(names.embeddings)

    def kept(self, how: str, encoder: Callable[[], TransformerEncoder]) -> Embeddings:
        """The embeddings by an encoder, which is made only if they are not on disk."""
        path = KEPT / f"{self.name}-{how}.safetensors"
        if not path.exists():
            KEPT.mkdir(parents=True, exist_ok=True)
            save_tensors(path, self.embedded(encoder())._asdict())
        return Embeddings(**load_tensors(path)[0])

    @property
    def untuned(self) -> Embeddings:
        return self.kept("stock", minilm)

    @property
    def frozen(self) -> Embeddings:
        return self.kept("e5", e5)

    def trainer(self) -> Trainer:
        """The trainer of `fit`, with a copy of the stock encoder."""
        class_ids = torch.from_numpy(self.examples.class_ids)
        learner = PrototypeBank(copy.deepcopy(minilm()), self.untuned.examples, class_ids)
        rows = Examples.of(self.examples.texts, self.examples.labels)
        return tuning_trainer(learner, rows, self.steps, seed=0)

    def tuned(self, factor: float = 1) -> Embeddings:
        """After fine-tuning at this multiple of the rate of `fit`."""

        def tune() -> TransformerEncoder:
            trainer = self.trainer()
            for group in trainer.rates.param_groups:
                group["lr"] = factor
            trainer.run()
            return trainer.learner.encoder

        return self.kept(f"rate-{factor:.2g}", tune)

    def blend(self, first: Embeddings, second: Embeddings | None = None) -> tuple[Blend, Tensor]:
        """The gate's blend for `first` beside the frozen encoder, and the joined queries [Q, D]."""
        second, ways = second or self.frozen, len(self.examples.classes)
        labels = torch.from_numpy(self.examples.class_ids)

        def joined(own: Embeddings) -> tuple[CentredSupport, Tensor]:
            examples, names, queries = map(join_embeddings, zip(own, second, strict=True))
            return CentredSupport.of(examples, labels, names, torch.arange(ways), ways), queries

        support, queries = joined(first)
        parts = parts_of(JoinedEncoder([minilm(), e5()]))
        return _start().gate(support, parts, measure(joined(self.untuned)[0], parts)), queries

    def accuracy(self, logits: Any) -> float:
        return round(float((logits.argmax(1) == self.answers).float().mean()), 4)


@cache
def _start() -> Start:
    return Start.open("general")


@cache
def minilm() -> TransformerEncoder:
    return TransformerEncoder(MINILM, max_length=_LENGTH, dropout=0.0)


@cache
def e5(adapted: bool = True) -> TransformerEncoder:
    encoder = TransformerEncoder(E5_SMALL, max_length=_LENGTH, dropout=0.0, inner_layer=8)
    if adapted:
        _start().adapt([encoder], expected=True)
    return encoder
