"""Finding the request among a message's greeting, small talk, signature and footer.

An embedding is a mean over a text, so a short request drowns in the words around it. The finder
scores each sentence by how much more it is like the model's examples than like such pleasantries.
Only the sentences that it keeps are classified. The settings were chosen on the development sets.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from metacl.numerics import Array, ridge_influence, unit_length
from metacl.reading.sentences import Sentence, at_most, joined, sentences_of, size_of
from metacl.text import spans_of

Embed = Callable[[Sequence[str]], np.ndarray]

_PENALTY, _REGRESSION_WEIGHT = 0.002, 0.5
# A sentence is kept if it reaches one of these scores: on its own, after or before a kept sentence,
# or where the boundary to a kept sentence is only a guess.
_SURE, _BESIDE_A_KEPT_ONE, _RUNS_INTO_A_KEPT_ONE = 0.5, 0.1, -0.3
_NEARLY_THE_BEST, _SURELY_NO_REQUEST = 0.1, -0.4
# A few stray words do less harm than a lost part of the request would.
_LEAST_DROPPED_SHARE, _LEAST_DROPPED_SIZE = 0.3, 40
_LEAST_USUAL_SIZE, _MODEST_IN_USUAL_SIZES = 60, 3
_SIZE_PER_SENTENCE, _SPARE_SENTENCES = 20, 8


@dataclass(frozen=True, eq=False)
class RequestFinder:
    """A sentence's score adds a regression and its nearest class, less its nearest pleasantry.

    Attributes:
        centre: [D] the mean pleasantry, from which the cosines are measured.
        classes: [C, D] and `pleasantries` [P, D], from that centre and at length 1.
        weights: [D] and a `bias`, of a ridge regression: 1 for an example, -1 for a pleasantry.
        usual_size: a text of no more bytes than this is like the examples, and is not searched.
        least_score: a text with no sentence that scores this has no request, and is read whole.
    """

    centre: np.ndarray
    classes: np.ndarray
    pleasantries: np.ndarray
    weights: np.ndarray
    bias: Array
    usual_size: Array
    least_score: Array = -math.inf

    def __post_init__(self) -> None:
        # It is loaded as an array, which is slow to compare with every text's size.
        object.__setattr__(self, "usual_size", float(self.usual_size))

    @classmethod
    def fit(
        cls, requests: np.ndarray, classes: np.ndarray, pleasantries: np.ndarray, usual_size: float
    ) -> Self:
        """From the embeddings of requests [N, D], of the classes and of the pleasantries."""
        counts = [len(requests), len(pleasantries)]
        rows, targets = np.vstack([requests, pleasantries]), np.repeat([1, -1], counts)
        shares = np.repeat(0.5 / np.array(counts), counts)
        mean = shares @ rows
        spread = shares @ np.square(rows - mean).sum(1) + 1e-12
        weights = ridge_influence(rows - mean, _PENALTY * spread, shares).T @ targets
        centre = pleasantries.mean(0)
        return cls(
            centre,
            unit_length(classes - centre),
            unit_length(pleasantries - centre),
            weights.astype(np.float32),
            -mean @ weights,
            usual_size,
        )

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        """[N, D] -> [N] about 1 for an example, and -1 for a pleasantry."""
        points = unit_length(embeddings - self.centre)
        nearer = (points @ self.classes.T).max(1) - (points @ self.pleasantries.T).max(1)
        return nearer + _REGRESSION_WEIGHT * (embeddings @ self.weights + self.bias)

    def searches(self, text: str) -> bool:
        return size_of(text) > self.usual_size and not spans_of(text)

    def requests(self, texts: Sequence[str], embed: Embed, leniency: float = 0.0) -> list[str]:
        """Each text without what surrounds its request, or as it is if nothing much does.

        Args:
            embed: should remember, since a text or a sentence that is kept is embedded again.
            leniency: moves every limit on a score by this much, so that more is kept.
        """
        split = {text: _bounded_sentences(text) for text in texts}
        split = {text: sentences for text, sentences in split.items() if self._has_parts(sentences)}
        # Most texts that are only somewhat long are all request, which one pass shows.
        modest_size = _MODEST_IN_USUAL_SIZES * self.usual_size
        modest = [text for text in split if size_of(text) <= modest_size]
        for text in compress(modest, self.scores(embed(modest)) > _SURE - leniency):
            del split[text]
        scores = self.scores(embed([each.text for own in split.values() for each in own]))
        ends = np.cumsum([len(sentences) for sentences in split.values()])
        found = {}
        for (text, sentences), own in zip(split.items(), np.split(scores, ends), strict=False):
            found[text] = self._request(sentences, own, leniency) or text
        return [found.get(text, text) for text in texts]

    def _has_parts(self, sentences: list[Sentence]) -> bool:
        """One long sentence, as in a review, is split only if it is far longer than usual."""
        if any(sentence.is_marked for sentence in sentences[1:]):
            return True
        return len(sentences) > 1 and size_of(joined(sentences)) > 2 * self.usual_size

    def _request(
        self, sentences: list[Sentence], scores: np.ndarray, leniency: float
    ) -> str | None:
        """None if the text is better read whole."""
        has_request = scores.max() - leniency >= self.least_score
        has_pleasantry = scores.min() + leniency < _SURELY_NO_REQUEST
        request = joined(list(compress(sentences, _kept(sentences, scores, leniency))))
        size = size_of(joined(sentences))
        least_dropped = max(_LEAST_DROPPED_SIZE, _LEAST_DROPPED_SHARE * size)
        drops_much = size - size_of(request) >= least_dropped
        return request if has_request and has_pleasantry and drops_much else None


def usual_size_of(requests: Sequence[str]) -> float:
    """A size that few of these requests exceed."""
    return max(_LEAST_USUAL_SIZE, 2 * float(np.median(list(map(size_of, requests)) or 0)))


def _bounded_sentences(text: str) -> list[Sentence]:
    """Each sentence costs a few tokens of its own, so a text of tiny lines gets fewer."""
    return at_most(sentences_of(text), _SPARE_SENTENCES + size_of(text) // _SIZE_PER_SENTENCE)


def _kept(sentences: Sequence[Sentence], scores: np.ndarray, leniency: float) -> list[bool]:
    """The best sentences, and then their neighbours for as long as those score well enough."""
    kept = (scores + leniency >= min(_SURE, scores.max() - _NEARLY_THE_BEST)).tolist()
    forwards = [(row - 1, row) for row in range(1, len(kept))]
    backwards = [(row, before) for before, row in reversed(forwards)]
    for known, neighbour in forwards + backwards:
        is_marked = sentences[max(known, neighbour)].is_marked
        least = _BESIDE_A_KEPT_ONE if is_marked else _RUNS_INTO_A_KEPT_ONE
        kept[neighbour] |= kept[known] and scores[neighbour] + leniency > least
    return kept
