"""Distilling a model into a table of token vectors and a small network.

The student's embedding of a text is the sum of its tokens' vectors. Each vector starts as the
teacher's embedding of that token, and is trained, with the network, on the teacher's probabilities.
The settings were chosen on BANKING77's training rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from metacl.data import Corpus
from metacl.encoders import TransformerEncoder
from metacl.encoders.devices import own_random_state
from metacl.episodes import Batch, BatchSampler, Curriculum, make_stages
from metacl.errors import InputError, warn
from metacl.export.onnx_export import transformers_of
from metacl.labels.values import as_texts
from metacl.learners import Outcome
from metacl.prediction import Calibration, Examples, Predictor
from metacl.prediction.embedders.distilled import TableEmbedder
from metacl.prediction.examples import class_means
from metacl.prediction.finding import with_finder
from metacl.prediction.heads import TwoLayerHead
from metacl.rates import FixedRates
from metacl.reading import TextReader
from metacl.reading.chunks import Chunking
from metacl.training.loop import Observer, Trainer

FEWEST_TEXTS, MOST_TEXTS = 50, 100_000
_ADVISED_TEXTS_PER_CLASS = 50
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 1000
_WIDTH, _HIDDEN = 256, 512
_BATCH, _PASSES, _FEWEST_STEPS, _RATE = 128, 12, 300, 3e-3
_TOKEN_DROPOUT, _HIDDEN_DROPOUT = 0.1, 0.3
# Scales the unit embeddings, whose entries are too small for the network's initial weights.
_INPUT_LENGTH = 8.0
_EMBEDDED_TOKENS = 3000


def _binary_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Summed over the labels, so that it is on the scale of a softmax's cross-entropy."""
    return F.binary_cross_entropy_with_logits(logits, targets) * targets.shape[1]


_LOSSES: dict[str, Callable[..., Tensor]] = {
    "softmax": F.cross_entropy,
    "sigmoid": _binary_cross_entropy,
}


class Distillation(NamedTuple):
    """The `student`, and its `agreement` with the teacher on `rows` that it was not trained on."""

    student: Predictor
    agreement: float
    rows: int


def distil(
    teacher: Predictor, texts: Any, seed: int = 0, observer: Observer | None = None
) -> Distillation:
    """Train a model that predicts with NumPy and a tokenizer alone.

    Args:
        teacher: a fitted model.
        texts: unlabelled texts like those that it will be asked about; the more the better.
        observer: called after each window of steps.
    """
    encoder = transformers_of(teacher, "distilled")[0]
    reader = replace(encoder.reader, prompt="")
    training, held_out = _split(teacher, as_texts(texts), np.random.default_rng(seed))
    requests = teacher.chunking.requests(training, teacher.embedder)
    targets = torch.from_numpy(teacher.predict_proba(requests)).float()
    rows, _ = reader.token_ids(requests)
    table = _starting_table(teacher, encoder, reader, np.concatenate(rows))

    with own_random_state(seed, torch.device("cpu")), torch.enable_grad():
        learner = _Student(table, rows, targets, _LOSSES[teacher.label_space.activation])
        sampler = BatchSampler(Corpus(training, targets.argmax(1).tolist()), _BATCH, seed)
        steps = max(_FEWEST_STEPS, _PASSES * len(training) // _BATCH)
        rates = FixedRates(learner, "adamw", _RATE)
        Trainer(
            learner, sampler, Curriculum(make_stages(), steps), rates, decay=True, seed=seed
        ).run(observer)

    table[learner.tokens] = learner.vectors.detach().numpy()
    embedder = TableEmbedder(reader, table)
    examples, label_texts = (
        _embedded_again(rows, teacher, embedder) for rows in (teacher.examples, teacher.label_texts)
    )
    chunking = Chunking(teacher.chunking.most)
    if finder := teacher.chunking.finder:
        # The student's finder learns from every text, as the teacher has labelled it.
        space, size = teacher.label_space, finder.usual_size
        taught = Examples.of(
            training, space.decide(targets.numpy()), embedder.embed(requests).vectors
        )
        chunking = with_finder(chunking, embedder, space, taught, label_texts, size)
    student = replace(
        teacher,
        embedder=embedder,
        chunking=chunking,
        head=learner.head(),
        calibration=Calibration(),
        none_head=None,  # the network has an output for it
        unlabelled=None,
        promise=None,
        traffic=None,
        examples=examples,
        label_texts=label_texts,
        class_means=class_means(teacher.label_space, examples, label_texts),
    )
    if teacher.promise:
        warn(
            "the distilled model keeps the threshold but not the promised precision, which was "
            "shown for another model; run `metacl calibrate` on it"
        )
    pairs = zip(student.predict(held_out), teacher.predict(held_out), strict=True)
    return Distillation(student, sum(a == b for a, b in pairs) / len(held_out), len(held_out))


def _split(
    teacher: Predictor, texts: Sequence[str], rng: np.random.Generator
) -> tuple[list[str], list[str]]:
    """Split into texts to train on, which include the teacher's examples, and held-out texts."""
    own = dict.fromkeys(text.strip() for text in teacher.examples.texts) if teacher.examples else {}
    new = [text for text in dict.fromkeys(map(str.strip, texts)) if text and text not in own]
    if len(new) < FEWEST_TEXTS:
        raise InputError(
            f"distilling needs {FEWEST_TEXTS} distinct texts or more besides the model's own "
            f"examples, not {len(new)}"
        )
    if len(new) < (advised := _ADVISED_TEXTS_PER_CLASS * len(teacher.classes)):
        warn(f"{len(new):,} texts are few to distil from; {advised:,} or more would do better")
    if len(new) > MOST_TEXTS:
        warn(f"distilling from a sample of {MOST_TEXTS:,} of the {len(new):,} texts")
    new = [new[row] for row in rng.permutation(len(new))[:MOST_TEXTS]]
    count = min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * len(new)))
    return [*new[count:], *own], new[:count]


def _starting_table(
    teacher: Predictor, encoder: TransformerEncoder, reader: TextReader, tokens: np.ndarray
) -> np.ndarray:
    """The initial token vectors [vocabulary, D]: the teacher's embeddings, reduced by PCA.

    The teacher embeds a fixed number of tokens: the commonest in `tokens`, then random others. For
    the rest, a ridge regression predicts that embedding from the encoder's own token vector.
    """
    words = encoder.network.get_input_embeddings().weight.detach().cpu().numpy()
    counts = np.bincount(tokens, minlength=reader.tokenizer.get_vocab_size())
    ties = np.random.default_rng(0).random(len(counts))
    embedded = np.argsort(-(counts + ties))[:_EMBEDDED_TOKENS]
    pieces = reader.tokenizer.decode_batch(embedded[:, None].tolist())
    vectors = teacher.embedder.embed([piece.removeprefix("##") for piece in pieces]).vectors
    vectors = vectors - vectors.mean(0)
    vectors = vectors @ np.linalg.svd(vectors, full_matrices=False).Vh[:_WIDTH].T
    vectors /= np.linalg.norm(vectors, axis=1).mean()
    table = Ridge(alpha=words.var()).fit(words[embedded], vectors).predict(words)
    table[embedded] = vectors
    table[reader.token_ids([""])[0][0]] = 0  # the special tokens, which every text has
    return table.astype(np.float32)


class _Student(nn.Module):
    """The network that is trained. It holds vectors only for the tokens that occur in `rows`.

    Args:
        table: [vocabulary, D]
        rows: each text's token ids.
        targets: [rows, C] the teacher's probabilities.
        loss: of logits against those probabilities.
    """

    def __init__(
        self, table: np.ndarray, rows: list[list[int]], targets: Tensor, loss: Callable[..., Tensor]
    ) -> None:
        super().__init__()
        self.loss = loss
        self.tokens, places = np.unique(np.concatenate(rows), return_inverse=True)
        self.rows = np.split(places, np.cumsum([len(row) for row in rows[:-1]]))
        self.targets = targets
        self.vectors = nn.Parameter(torch.from_numpy(table[self.tokens]))
        self.hidden = nn.Linear(table.shape[1], _HIDDEN)
        self.output = nn.Linear(_HIDDEN, targets.shape[1])

    def forward(self, batch: Batch) -> Outcome:
        rows = [self.rows[row] for row in batch.rows]
        tokens = torch.from_numpy(np.concatenate(rows))
        starts = torch.from_numpy(np.cumsum([0, *map(len, rows[:-1])]))
        kept = (torch.rand(len(tokens)) > _TOKEN_DROPOUT).float()
        sums = F.embedding_bag(tokens, self.vectors, starts, mode="sum", per_sample_weights=kept)
        embeddings = F.normalize(sums, dim=1, eps=1e-2)
        hidden = F.dropout(self.hidden(_INPUT_LENGTH * embeddings).relu(), _HIDDEN_DROPOUT)
        logits, targets = self.output(hidden), self.targets[batch.rows]
        return Outcome(self.loss(logits, targets), logits, embeddings)

    @torch.no_grad()
    def head(self) -> TwoLayerHead:
        hidden, output = self.hidden, self.output
        parts = _INPUT_LENGTH * hidden.weight.T, hidden.bias, output.weight.T, output.bias
        return TwoLayerHead(*(part.detach().contiguous().numpy() for part in parts))


def _embedded_again(
    rows: Examples | None, teacher: Predictor, embedder: TableEmbedder
) -> Examples | None:
    """The rows with the student's embeddings, and without the teacher's held-out predictions."""
    if rows is None:
        return None
    embeddings = embedder.embed(teacher.chunking.requests(rows.texts, teacher.embedder)).vectors
    return replace(rows, embeddings=embeddings, held_out=(None,) * len(rows))
