"""Telling traffic from the rows that a model was trained on, which flatter it."""

from collections.abc import Sequence

from metacl.errors import warn
from metacl.prediction import Predictor
from metacl.text import comparable


def training_texts(model: Predictor) -> set[str]:
    """In the form that `comparable` gives. A model that was saved without its texts has none."""
    return set(map(comparable, model.examples.texts)) if model.examples else set()


def unseen_positions(texts: Sequence[str], model: Predictor) -> list[int]:
    """Where the texts are that the model was not trained on, with a warning of the others."""
    trained = training_texts(model)
    unseen = [position for position, text in enumerate(texts) if comparable(text) not in trained]
    if left_out := len(texts) - len(unseen):
        warn(f"left out {left_out:,} row(s) that the model was trained on")
    return unseen
