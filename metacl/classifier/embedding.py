"""The slow half of a fit: adapt the encoder, fine-tune it, and embed the task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metacl.classifier.heads.embedded_task import EmbeddedTask
from metacl.classifier.inputs.label_texts import embed_label_texts
from metacl.classifier.inputs.task import FitTask
from metacl.classifier.inputs.unwrapping import requests_of
from metacl.classifier.presets import spelled_out, steps_for, warn_of_unknown_script
from metacl.classifier.recipes import recipe_for
from metacl.classifier.start import Start
from metacl.classifier.tuning import tune
from metacl.encoders import Encoder
from metacl.encoders.embedder import TorchEmbedder
from metacl.encoders.joined import members_of
from metacl.labels import NOT_LABELLED
from metacl.learners.blend.gate import Gate
from metacl.prediction import Examples
from metacl.prediction.finding import with_finder
from metacl.reading import Embedder
from metacl.reading.chunks import Chunking
from metacl.reading.finder import usual_size_of
from metacl.reading.remembering import remembering
from metacl.reading.unreadable import UnreadableTexts
from metacl.training.loop import Observer


def embed(
    task: FitTask,
    encoder: Encoder,
    start: Start,
    settings: Mapping[str, Any],
    seed: int,
    observer: Observer | None = None,
) -> EmbeddedTask:
    """Train `encoder` in place, and embed the task with it."""
    space, members, meant = task.label_space, members_of(encoder), spelled_out(settings)
    start.adapt(members, expected=settings["start"] is not None)
    embedder = TorchEmbedder(encoder)
    warn_of_unknown_script(embedder, task.texts)
    chunking = Chunking.of(embedder, meant["max_chunks"])
    requests = requests_of(task, embedder, chunking)
    bare = replace(task, examples=replace(task.examples, texts=requests))

    untuned = None
    rows, steps = bare.tuning_rows, steps_for(meant, len(bare.tuning_rows))
    if rows and steps:
        stock = _embedding_each_once(chunking, TorchEmbedder(members[0]))
        names = embed_label_texts(task.label_texts, space.descriptions, stock)
        untuned = stock(requests), names.embeddings
        new_learner = recipe_for(space, settings["head"]).tuning_learner
        learner = new_learner(members[0], replace(rows, embeddings=stock(rows.texts)), space)
        tune(learner, rows, steps, seed, observer)

    embedded = embed_frozen(task, requests, embedder, chunking, start.gate, settings)
    if untuned is None:
        return embedded
    before = replace(
        embedded,
        examples=_with_first_member(embedded.examples, untuned[0], len(members)),
        label_texts=_with_first_member(embedded.label_texts, untuned[1], len(members)),
    )
    return replace(embedded, untuned=before)


def embed_frozen(
    task: FitTask,
    requests: tuple[str, ...],
    embedder: TorchEmbedder,
    chunking: Chunking,
    gate: Gate,
    settings: Mapping[str, Any],
) -> EmbeddedTask:
    """Embed the task with the encoder as it is. Each example is embedded as its request alone."""
    space, names = task.label_space, embed_names(task, embedder)
    bare = embed_examples(replace(task.examples, texts=requests), embedder, chunking)
    examples = replace(task.examples, embeddings=bare.embeddings)
    chunking = with_finder(chunking, embedder, space, examples, names, usual_size_of(requests))
    embeddings = chunking.embed(task.unlabelled, embedder).vectors
    unlabelled = Examples.of(task.unlabelled, [NOT_LABELLED] * len(embeddings), embeddings)
    return EmbeddedTask(
        space, embedder, chunking, examples, names, unlabelled or None, gate, settings
    )


def embed_examples(examples: Examples, embedder: Embedder, chunking: Chunking) -> Examples:
    """The examples with their embeddings. Warns of texts that were cut or could not be read."""
    embeddings, was_cut = chunking.embed(examples.texts, embedder)
    chunking.warn_of_cut_texts(int(was_cut.sum()), embedder)
    UnreadableTexts(embedder).count(examples.texts).warn()
    return replace(examples, embeddings=embeddings)


def embed_names(task: FitTask, embedder: Embedder) -> Examples:
    """The task's label texts with their embeddings."""
    descriptions = task.label_space.descriptions
    return embed_label_texts(task.label_texts, descriptions, lambda t: embedder.embed(t).vectors)


def _with_first_member(rows: Examples, embeddings: np.ndarray, members: int) -> Examples:
    """The rows with other unit embeddings by the first encoder. Only that one is fine-tuned."""
    others = rows.embeddings[:, embeddings.shape[1] :]
    return replace(rows, embeddings=np.hstack([embeddings / members**0.5, others]))


def _embedding_each_once(
    chunking: Chunking, embedder: Embedder
) -> Callable[[Sequence[str]], np.ndarray]:
    once = remembering(embedder)
    return lambda texts: chunking.embed(texts, once).vectors
