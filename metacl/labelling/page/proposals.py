"""The groups of rows that the page proposes as classes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from metacl.labelling.groups.discovery import SAMPLE_SIZE, Embed, find_groups
from metacl.labelling.groups.novelty import LEAST_NOVELTY, Known, novelties
from metacl.labelling.page.label_store import Answer
from metacl.numerics import unit_length

_TYPICAL_ROWS = 5
_MOST_EXAMPLES_A_CLASS = 50


class Proposal(NamedTuple):
    """A group, with its size estimated from a sample and the keys of its most typical rows."""

    name: str
    size: int
    typical: list[str]


class Proposals:
    """The file's groups. They are found once, so that they stay put while a person reads them."""

    def __init__(self, texts: Mapping[str, str], embed: Embed) -> None:
        keys = list(islice(texts, SAMPLE_SIZE))
        sample = [texts[key] for key in keys]
        groups, vectors = find_groups(sample, embed), embed(sample)
        self._embed, self._centre = embed, vectors.mean(0)
        self._vectors = [vectors[sorted(group.rows)] for group in groups]
        self._all = [
            Proposal(
                name,
                round(len(rows) * len(texts) / len(keys)),
                [keys[row] for row in rows[:_TYPICAL_ROWS]],
            )
            for name, rows in groups
        ]

    def not_covered_by(self, answers: Sequence[Answer]) -> list[Proposal]:
        """The groups that these answers' classes do not cover, the largest first."""
        by_class = defaultdict(list)
        for answer in answers:
            for name in answer.classes:
                by_class[name].append(answer.text)
        if not by_class:
            return self._all
        examples = [self._embed(texts[:_MOST_EXAMPLES_A_CLASS]) for texts in by_class.values()]
        means = unit_length(np.stack([rows.sum(0) for rows in examples]))
        novelty = novelties(self._vectors, Known(means, np.concatenate(examples)), self._centre)
        return [each for each, own in zip(self._all, novelty, strict=True) if own > LEAST_NOVELTY]
