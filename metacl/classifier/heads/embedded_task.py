"""What a head is fitted to, and what fitting it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from metacl.encoders.embedder import TorchEmbedder
from metacl.labels import LabelSpace
from metacl.learners.blend.gate import Gate, Part, parts_of
from metacl.prediction import Calibration, Examples, HeldOutPrediction, Predictor
from metacl.prediction.heads import Head
from metacl.reading.chunks import Chunking


@dataclass(frozen=True)
class EmbeddedTask:
    """A fit's rows, with their unit embeddings.

    Attributes:
        label_texts: the classes' names and descriptions, which count as further examples.
        unlabelled: texts to adapt to. With `allow_none`, each has the weight of its probability of
            belonging to some class.
        gate: the meta-learned function that sets up the default head.
        settings: the estimator's parameters.
        untuned: the same task as it was embedded before fine-tuning, if that has just been done.
            Fine-tuning has seen the examples, so only these embeddings give an honest accuracy.
        earlier: the model that is being edited, if one is.
    """

    label_space: LabelSpace
    embedder: TorchEmbedder
    chunking: Chunking
    examples: Examples
    label_texts: Examples
    unlabelled: Examples | None
    gate: Gate
    settings: Mapping[str, Any]
    untuned: "EmbeddedTask | None" = None
    earlier: Predictor | None = None

    @cached_property
    def parts(self) -> list[Part]:
        """Which columns of an embedding come from which encoder."""
        return parts_of(self.embedder.encoder)

    @property
    def is_tuned(self) -> bool:
        """Whether the encoder was fine-tuned on examples, now or in the earlier model's fit."""
        if self.earlier is None:
            return self.untuned is not None
        if self.earlier.head.kind == "prototypes":  # an old head, which keeps no record of it
            steps = self.earlier.settings.get("steps")
            return self.earlier.settings["preset"] != "instant" if steps is None else steps > 0
        return getattr(self.earlier.head, "tuning_shift", None) is not None

    @property
    def can_be_held_out(self) -> np.ndarray:
        """[N] False for the examples on which an earlier fit tuned the encoder."""
        if self.earlier and self.is_tuned:
            return np.array(self.examples.ids) >= self.earlier.require_examples("editing").next_id
        return np.ones(len(self.examples), dtype=bool)

    def class_ids(self, rows: Examples) -> np.ndarray:
        """[N] the column of each row's one label."""
        return self.label_space.columns(label for (label,) in rows.labels)

    def take(self, rows: Sequence[int]) -> Self:
        """The task with only the examples at these positions."""
        untuned = self.untuned.take(rows) if self.untuned else None
        return replace(self, examples=self.examples.take(rows), untuned=untuned)


@dataclass(frozen=True)
class FittedHead:
    """A head and its calibration.

    Attributes:
        held_out: {row id: what the other rows predict for it}, for the examples that have such a
            prediction. The report finds suspect labels by them.
    """

    head: Head
    calibration: Calibration = field(default_factory=Calibration)
    held_out: dict[int, HeldOutPrediction | None] = field(default_factory=dict)
