"""The texts that are most worth labelling, with a model or before there is one."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from metacl.errors import InputError, warn
from metacl.labelling.selection import sample_size, typical_rows
from metacl.labelling.text_pool import key_of
from metacl.labels.values import as_texts, check_count
from metacl.prediction import Predictor
from metacl.reading import Embedder
from metacl.reading.language import foreign_language_of_file


def suggest(
    texts: Any,
    count: int,
    model: Any = None,
    *,
    labelled: Any = (),
    classes: Mapping[Any, str] | None = None,
    encoder: str | Path | None = None,
    device: str = "auto",
) -> list[int]:
    """The positions in `texts` of the `count` most worth labelling, the most useful first.

    Empty texts, duplicates and labelled texts are never chosen. The order of `texts` does not
    change which are.

    Args:
        model: a fitted `FewShotClassifier`, a `Predictor`, or where one is saved. Its examples
            count as labelled, and its encoder is used.
        labelled: other texts that have a label already.
        classes: {label: description or ""} of the classes to find a first example of.
        encoder: a Hugging Face name or a folder, if there is no model.
    """
    check_count("count", count)
    texts = as_texts(texts)
    done = {key_of(text): text for text in as_texts(labelled) if text.strip()}
    predictor = as_predictor(model, encoder, device)
    examples = predictor.examples if predictor else None
    if predictor and examples is None:
        warn("this model has no training texts, so rows that it was fitted on may be suggested")
    held = set(map(key_of, examples.texts)) if examples else set()

    positions: dict[str, int] = {}
    for position, text in enumerate(texts):
        if text.strip() and (key := key_of(text)) not in done and key not in held:
            positions.setdefault(key, position)
    if len(positions) < count:
        warn(f"only {len(positions):,} distinct text(s) have no label yet")
    if not (positions and count):
        return []
    # A group of rows that is too small to show in this sample would not be chosen anyway.
    sample = [positions[key] for key in islice(sorted(positions), sample_size(count))]

    sampled = [texts[position] for position in sample]
    embedder = predictor.embedder if predictor else stock_embedder(encoder, device, sampled)
    covered = [embedder.embed([text for key, text in done.items() if key not in held]).vectors]
    wanted = dict(classes or {})
    if predictor and examples is not None:
        covered.append(examples.embeddings)
        own = predictor.label_space
        wanted = {label: own.descriptions.get(label, "") for label in own.classes} | wanted
        found = set(map(str, examples.classes))
        wanted = {label: words for label, words in wanted.items() if str(label) not in found}
    names = embedder.embed(list(class_words(wanted).values())).vectors
    rows = embedder.embed(sampled).vectors
    return [sample[row] for row in typical_rows(rows, count, np.concatenate(covered), names)]


def stock_embedder(encoder: str | Path | None, device: str, texts: Sequence[str] = ()) -> Embedder:
    """This encoder, or else a small one that can read the texts."""
    from metacl.classifier.presets import multilingual_encoder
    from metacl.encoders import TransformerEncoder
    from metacl.encoders.devices import pick_device
    from metacl.encoders.embedder import TorchEmbedder
    from metacl.encoders.pretrained import MINILM

    if not encoder and (language := foreign_language_of_file(texts)):
        encoder = multilingual_encoder(language)
    return TorchEmbedder(TransformerEncoder(encoder or MINILM).to(pick_device(device)))


def class_words(classes: Mapping[Any, str]) -> dict[Any, str]:
    """Each class's description, or else its name if that is made of words."""
    from metacl.data.tasks import names_in_words

    return names_in_words(list(classes)) | {label: d for label, d in classes.items() if d}


def as_predictor(model: Any, encoder: str | Path | None, device: str) -> Predictor | None:
    """The model that a user gave, if any, in place of an `encoder`."""
    if model is not None and encoder is not None:
        raise InputError("give a model or an encoder, not both")
    if isinstance(model, str | Path):
        return Predictor.load(model, device)
    predictor = getattr(model, "predictor_", model)
    if predictor is not None and not isinstance(predictor, Predictor):
        raise InputError(f"model must be a fitted model or its folder, not {model!r:.60}")
    return predictor
