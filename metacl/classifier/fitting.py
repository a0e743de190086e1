"""One fit: adapt the encoder, fine-tune it, embed the rows, and fit the head to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from metacl.classifier.evidence import embed_evidence, embed_examples
from metacl.classifier.head import build_predictor
from metacl.classifier.inputs import warn_of_unknown_script
from metacl.classifier.presets import reads_only_english
from metacl.classifier.start import Start
from metacl.classifier.task import FitTask
from metacl.classifier.tuning import tune
from metacl.data import Corpus
from metacl.encoders import Encoder
from metacl.encoders.embedder import TorchEmbedder, remembering
from metacl.encoders.joined import members_of
from metacl.errors import warn
from metacl.prediction import Examples, Predictor
from metacl.prediction.chunks import MAX_CHUNKS, Chunking
from metacl.training.loop import Observer


def fit_predictor(
    encoder: Encoder,
    start: Start | None,
    task: FitTask,
    settings: Mapping[str, Any],
    steps: int,
    seed: int,
    observer: Observer | None = None,
) -> Predictor:
    """Fit a predictor, training `encoder` in place.

    Without a start, it gets the prototypes head.
    """
    space, blends, members = task.label_space, start is not None, members_of(encoder)
    if start:
        start.adapt(members, expected=settings["start"] is not None)
    warn_of_unknown_script(encoder, task)
    embedder, evidence = TorchEmbedder(encoder), task.evidence(blends)
    most_chunks = settings["max_chunks"] or (MAX_CHUNKS if blends else 1)
    chunking = Chunking.for_examples(task.examples.texts, embedder, most_chunks)

    untuned = None
    if steps and (rows := task.tuning_rows(blends)):
        first = TorchEmbedder(members[0])
        stock = remembering(lambda texts: chunking.embed(texts, first).vectors, first.size)
        names = embed_evidence(stock, evidence, space.descriptions, blends)
        untuned = np.concatenate([stock(list(task.examples.texts)), names])
        texts, labels, weights = map(list, zip(*rows, strict=True))
        with torch.enable_grad():
            tune(
                members[0],
                Corpus(texts, labels),
                torch.from_numpy(stock(texts)),
                steps,
                seed,
                observer,
                targets=torch.from_numpy(space.indicators(labels)) if space.multi_label else None,
                weights=torch.tensor(weights) if task.examples.weights else None,
            )
        encoder.eval()

    examples = embed_examples(task.examples, embedder, chunking)
    names = embed_evidence(
        lambda t: embedder.embed(t).vectors, evidence, space.descriptions, blends
    )
    if untuned is not None and len(members) > 1:
        # The other members have not changed, so they need not embed the texts twice.
        others = np.concatenate([examples.embeddings, names])[:, members[0].size :]
        untuned = np.hstack([untuned / len(members) ** 0.5, others])
    if not blends and len(examples) + len(evidence) == len(space):
        warn("with one example of each class, the confidence cannot be calibrated")
    predictor = build_predictor(
        embedder,
        space,
        examples,
        Examples.of(evidence.texts, evidence.labels, names),
        untuned,
        gate=start.gate if start else None,
        unlabelled=_embedded(task.unlabelled, embedder, chunking),
        class_shares=settings["class_shares"],
    )
    return replace(
        predictor,
        needs_spans=bool(encoder.settings.get("relations")) and examples.has_spans,
        settings=settings,
        chunking=chunking,
        english_only=reads_only_english(encoder),
    )


def _embedded(texts: Sequence[str], embedder: TorchEmbedder, chunking: Chunking) -> Examples | None:
    if not texts:
        return None
    return Examples.of(texts, [None] * len(texts), chunking.embed(texts, embedder).vectors)
