"""The tasks that a learner is given."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data._utils.collate import default_collate_fn_map

from metacl.data.corpus import Corpus, content_key
from metacl.episodes.none_of_the_above import loss_at_best_threshold


@dataclass(slots=True, eq=False)
class Batch:
    """Labelled texts from a corpus. Two are equal if a learner is given the same by both.

    Attributes:
        texts: N texts, perhaps augmented.
        labels: [N] each text's class, as a position in `class_ids`.
        rows: [N] each text's row in the corpus.
        class_ids: [C] the task's classes, as positions in `corpus.classes`.
        corpus: where they come from. A pickled task, as from a worker, keeps only its classes.
    """

    texts: list[str]
    labels: Tensor
    rows: np.ndarray
    class_ids: np.ndarray
    corpus: Corpus

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Batch) or type(self) is not type(other):
            return NotImplemented
        return self._content() == other._content()

    def _content(self) -> dict[str, Any]:
        """All but where the texts came from, as plain values."""
        content = self._fields() | {
            "texts": [content_key(text) for text in self.texts],
            "labels": self.labels.tolist(),
            "class_ids": self.classes,
            "corpus": self.descriptions,
        }
        del content["rows"]
        return content

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        # A worker would send a tensor through a file descriptor of its own, and lists go by value.
        classes = Corpus.of_classes(self.corpus.classes, self.corpus.descriptions)
        labels = self.labels.tolist(), self.labels.device
        return self._fields() | {"corpus": classes, "labels": labels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        labels, device = state["labels"]
        for name, value in (state | {"labels": torch.tensor(labels, device=device)}).items():
            setattr(self, name, value)

    @property
    def ways(self) -> int:
        return len(self.class_ids)

    @property
    def classes(self) -> list[Any]:
        """The C original labels."""
        return [self.corpus.classes[class_id] for class_id in self.class_ids]

    @property
    def descriptions(self) -> list[str | None]:
        """For each of the C classes, the words that describe it, if it has some."""
        return [self.corpus.descriptions.get(label) for label in self.classes]

    @property
    def targets(self) -> Tensor:
        """[Q] the right column for each row of a learner's logits."""
        return self.labels

    @property
    def known(self) -> int:
        """The number of texts that belong to one of the C classes. They come first in `texts`."""
        return len(self.texts)

    def loss(self, logits: Tensor) -> Tensor:
        """The summed cross-entropy of logits [Q, C]."""
        return F.cross_entropy(logits, self.targets, reduction="sum")

    def accuracy(self, logits: Tensor) -> Tensor:
        """The accuracy of logits [Q, C], over the queries that have a class."""
        count = len(self.targets) - (len(self.texts) - self.known)
        return (logits.argmax(1) == self.targets)[:count].float().mean()

    def to(self, device: torch.device) -> Self:
        if self.labels.device == device:
            return self
        return replace(self, labels=self.labels.to(device, non_blocking=True))


@dataclass(slots=True, eq=False)
class Episode(Batch):
    """A C-way K-shot task. `texts` holds the support, class by class, and then the Q queries.

    A sampler gives the queries in random order, but for any "none" queries, which come last.

    Attributes:
        support: the C * K examples, whose classes from 0 are `support_labels`.
        queries: the Q texts to classify, whose classes are `targets`.
        ways: C. The original labels are `classes`.
        shots: K. At 0 there is no support, and the classes are known by their descriptions.
        task: the name of the task that it was drawn from, in a collection.
        definition: what that task asks, in words, if the collection says.
        none_queries: how many queries, the last ones, belong to none of the classes. Their
            target is C.
    """

    shots: int
    task: str | None = None
    definition: str | None = None
    none_queries: int = 0

    @property
    def known(self) -> int:
        return len(self.texts) - self.none_queries

    @property
    def support(self) -> list[str]:
        return self.texts[: self.ways * self.shots]

    @property
    def queries(self) -> list[str]:
        return self.texts[self.ways * self.shots :]

    @property
    def support_labels(self) -> Tensor:
        """[C * K]"""
        return self.labels[: self.ways * self.shots]

    @property
    def targets(self) -> Tensor:
        """[Q] the queries' classes."""
        return self.labels[self.ways * self.shots :]

    def loss(self, logits: Tensor) -> Tensor:
        if self.none_queries:
            return loss_at_best_threshold(logits, self.targets)
        return Batch.loss(self, logits)

    def split(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Split a value for each text into the support's [C, K, ...] and the queries' [Q, ...]."""
        support, queries = values.split([self.ways * self.shots, len(self.targets)])
        return support.unflatten(0, (self.ways, self.shots)), queries


@dataclass(slots=True, eq=False)
class TripletEpisode(Batch):
    """B triplets. `texts` holds the B anchors, then their positives, then their negatives."""

    @property
    def size(self) -> int:
        return len(self.texts) // 3

    @property
    def targets(self) -> Tensor:
        """[B] zeros: each anchor chooses between its positive (column 0) and its negative."""
        return self.labels.new_zeros(self.size)


def distinct_texts(tasks: Sequence[Batch]) -> tuple[list[str], np.ndarray]:
    """The tasks' text objects in order of appearance, and [all texts] each one's place among them.

    Tasks of one corpus share its objects, and identity also serves inputs that have no hash.
    """
    texts = np.fromiter(chain.from_iterable(task.texts for task in tasks), dtype=object)
    # An array of objects holds their addresses, so this is `id` of each, many times as fast.
    addresses, places = np.unique(np.frombuffer(texts.tobytes(), np.uintp), return_inverse=True)
    firsts = np.full(len(addresses), len(texts))
    np.minimum.at(firsts, places, np.arange(len(texts)))
    # Addresses differ from run to run, and a batch's make-up can change an embedding's last digits.
    return texts[np.sort(firsts)].tolist(), firsts.argsort().argsort()[places]


# Tasks differ in size, so a DataLoader's batch of them is a list. This is PyTorch's own way to
# extend `default_collate`.
default_collate_fn_map[Batch] = lambda tasks, **_: list(tasks)
