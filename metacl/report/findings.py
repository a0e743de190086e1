"""A model's weak classes, why they are weak, and what to fix first."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from metacl.labels import Labels, TextRow
from metacl.prediction import Evaluation, Predictor

WEAK_F1 = 0.8
FEWEST_EXAMPLES = 5
_LEAST_SUSPECT_CONFIDENCE, _LEAST_ODDS = 0.5, 10


@dataclass(frozen=True)
class Suspect:
    """A training row that looks mislabelled, and the labels that the other rows suggest."""

    row: TextRow
    suggested: Labels
    confidence: float


@dataclass(frozen=True)
class ClassFindings:
    """What is known of one class, or of None for "none of these".

    Attributes:
        examples: its training rows; None if the model was saved without them.
        suspects: how many of those look mislabelled.
        claims: how many examples of other classes look like its own.
        is_known: whether the model can give it. A test file may have other classes.
        rows: its judged rows. A class of one example has none unless there is a test file, since
            holding that example out leaves nothing to learn from.
        confused_with: the class that it is most often swapped with, in `confused_rows` rows.
    """

    label: Any
    examples: int | None
    suspects: int
    claims: int
    is_known: bool
    rows: int = 0
    precision: float = 0
    recall: float = 0
    f1: float = 0
    confused_with: Any = None
    confused_rows: int = 0

    @property
    def is_weak(self) -> bool:
        return self.rows > 0 and self.f1 < WEAK_F1

    @property
    def has_few_examples(self) -> bool:
        is_a_class = self.is_known and self.label is not None
        return is_a_class and self.examples is not None and self.examples < FEWEST_EXAMPLES


def suspects_in(model: Predictor) -> list[Suspect]:
    """The rows whose held-out prediction clearly prefers other labels, the clearest first.

    With few examples, many correct rows are narrowly mispredicted, so those are not reported.
    """
    if not model.examples:
        return []
    leads = {}
    for row, held_out in zip(model.examples.rows(), model.examples.held_out, strict=True):
        if held_out is None or held_out.labels == row.labels:
            continue
        suggested, confidence, own = held_out
        if confidence >= max(_LEAST_SUSPECT_CONFIDENCE, _LEAST_ODDS * own):
            suspect = Suspect(row, suggested, confidence)
            leads[suspect] = confidence - own
    return sorted(leads, key=leads.__getitem__, reverse=True)


def findings_by_class(
    model: Predictor, evaluation: Evaluation | None, suspects: list[Suspect]
) -> list[ClassFindings]:
    """Every class of the model and of the judged rows: the worst first, the unjudged last."""
    space = model.label_space
    trained_on = model.examples.labels if model.examples else ()
    examples = Counter(outcome for labels in trained_on for outcome in space.outcomes_in(labels))
    doubtful: list[Any] = [suspect.row.labels for suspect in suspects]
    doubted = Counter(outcome for labels in doubtful for outcome in space.outcomes_in(labels))
    claimed = Counter(outcome for each in suspects for outcome in space.outcomes_in(each.suggested))
    known = set(space.outcomes)
    figures = {label: {"label": label} for label in space.classes}
    if evaluation:
        figures |= {each["label"]: dict(each) for each in evaluation.classes}
        for each in evaluation.confused_with:
            figures[each["label"]].update(confused_with=each["other"], confused_rows=each["rows"])
    findings = [
        ClassFindings(
            examples=examples[label] if model.examples else None,
            suspects=doubted[label],
            claims=claimed[label],
            is_known=label in known,
            **own,
        )
        for label, own in figures.items()
    ]
    return sorted(findings, key=lambda each: (not each.rows, each.f1, -each.rows))


def pairs_to_separate(findings: list[ClassFindings]) -> list[ClassFindings]:
    """For each pair that is swapped more than once and has a weak class, that class's findings."""
    known = {each.label for each in findings if each.is_known}
    pairs: dict[frozenset[Any], ClassFindings] = {}
    for each in findings:
        pair = frozenset([each.label, each.confused_with])
        if each.is_weak and each.confused_rows > 1 and pair <= known:
            pairs.setdefault(pair, each)
    return sorted(pairs.values(), key=lambda each: -each.confused_rows)
