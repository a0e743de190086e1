"""What a fit learns from: the classes, the examples and the unlabelled texts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from metacl.classifier.inputs.label_texts import label_texts
from metacl.errors import InputError, warn
from metacl.labels import NONE_LABEL, NOT_LABELLED, LabelSpace, TextRow
from metacl.labels.plausibility import check_classes, combinations_among
from metacl.labels.spelling import warn_of_similar_labels
from metacl.labels.values import labelled_only
from metacl.prediction import Examples, Predictor
from metacl.text import comparable

# More unlabelled texts than this add little, and each must be embedded.
_UNLABELLED_PER_CLASS, _UNLABELLED_LIMITS = 30, (1000, 5000)


@dataclass(frozen=True)
class FitTask:
    """The data of one fit. With `class_names`, labels that are words count as examples too."""

    label_space: LabelSpace
    examples: Examples
    unlabelled: Sequence[str] = ()
    class_names: bool = True

    @classmethod
    def of(
        cls, space: LabelSpace, examples: Examples, unlabelled: Sequence[str], class_names: bool
    ) -> Self:
        """A checked task, whose classes are those of `space` and those of the examples."""
        _refuse_continuous(examples)
        check_classes(space, examples)
        classes = {*space.classes, *examples.classes}
        if len(classes) < 2 and not examples:
            raise InputError(f"a classifier needs 2 classes or more, not {len(classes)}")
        space = space.with_classes(classes)
        task = cls(space, examples, unlabelled_sample(unlabelled, len(space)), class_names)
        for label in space.descriptions.keys() - classes:
            warn(f"there is a description of {label!r}, which has no examples; it is unused")
        _warn_of_conflicts(examples, space)
        return task

    @classmethod
    def from_rows(
        cls,
        space: LabelSpace,
        rows: Sequence[TextRow],
        unlabelled: Sequence[str],
        class_names: bool,
        adapts: bool,
    ) -> Self:
        """A new model's task. If it `adapts`, rows with no labels join the `unlabelled` texts."""
        if adapts:
            spare = [row.text for row in rows if _is_unlabelled(row)]
            rows, unlabelled = (
                [row for row in rows if not _is_unlabelled(row)],
                [*unlabelled, *spare],
            )
            if spare and rows:
                warn(f"{len(spare):,} row(s) have no label, so they only adapt the model")
        task = cls.of(space, _weighted(labelled_only(rows)), unlabelled, class_names)
        _warn_of_doubtful_labels(task.label_space, task.examples)
        return replace(task, label_space=task.label_space.in_order(space.classes))

    @classmethod
    def held_by(cls, predictor: Predictor, purpose: str, class_names: bool) -> Self:
        """The task stored in a model. `purpose` goes into the error if the model has no texts."""
        examples, unlabelled = predictor.require_examples(purpose), predictor.unlabelled
        examples = replace(examples, held_out=(None,) * len(examples))
        return cls(
            predictor.label_space, examples, unlabelled.texts if unlabelled else (), class_names
        )

    @cached_property
    def label_texts(self) -> Examples:
        """The classes' names and descriptions, as further examples."""
        space = self.label_space
        return label_texts(space.classes, self.class_names, space.descriptions)

    @property
    def texts(self) -> Sequence[str]:
        """The texts from which to detect the task's language."""
        return [*self.examples.texts, *self.unlabelled] or self.label_texts.texts

    @property
    def unknowable_classes(self) -> list[Any]:
        """The classes that have no example, no description and no name that is words."""
        known = self.examples.classes | self.label_texts.classes
        return [label for label in self.label_space.classes if label not in known]

    @cached_property
    def tuning_rows(self) -> Examples:
        """The distinct rows to fine-tune on; none with no examples, or with only one class."""
        rows = Examples.from_rows([*self.examples.rows(), *self.label_texts.rows()])
        if len(self.label_space) < 2 or not self.examples.classes:
            return rows.take([])
        # Where "none of these" has a probability of its own, the head does not score it.
        skips_none = self.label_space.allow_none
        return rows.take([row for row in rows.distinct_rows if rows.labels[row] or not skips_none])


def _is_unlabelled(row: TextRow) -> bool:
    return row.labels is NOT_LABELLED and bool(row.text.strip())


def _weighted(rows: Sequence[TextRow]) -> Examples:
    """The rows whose weight is not 0, with a mean weight of 1."""
    examples = Examples.from_rows(rows)
    if examples.weights is None:
        return examples
    weights = np.array(examples.weights)
    if not weights.any():
        raise InputError("every labelled row has a sample_weight of 0")
    scaled = replace(examples, weights=tuple((weights / weights[weights > 0].mean()).tolist()))
    return scaled.take(np.flatnonzero(weights).tolist())


def _warn_of_doubtful_labels(space: LabelSpace, examples: Examples) -> None:
    warn_of_similar_labels(space.classes)
    if NONE_LABEL in space.classes and not space.accepts_none:
        warn(f"{NONE_LABEL!r} is taken as an ordinary class; --allow-none makes it mean no class")
    if space.none_label is not None and space.allow_none and all(examples.labels):
        warn(f"no row has the label {space.none_label!r}, so there is no example of none")
    if joined := combinations_among(space, space.classes):
        warn(
            f"labels such as {joined[0][:60]!r} look like several in one, and each such "
            "combination is taken as a class; for several labels a row, use --multi-label"
        )


def unlabelled_sample(texts: Sequence[str], classes: int) -> list[str]:
    distinct = [text for text in dict.fromkeys(texts) if text.strip()]
    most = int(np.clip(_UNLABELLED_PER_CLASS * classes, *_UNLABELLED_LIMITS))
    chosen = np.random.default_rng(0).permutation(len(distinct))[:most]
    return [distinct[row] for row in sorted(chosen)]


def _refuse_continuous(examples: Examples) -> None:
    """Refuse labels that look continuous. Fractions that repeat, such as half stars, pass."""
    classes = examples.classes
    fractions = [label for label in classes if isinstance(label, float) and not label.is_integer()]
    if fractions and len(classes) > len(examples) / 2:
        raise InputError(
            f"the labels look continuous, such as {min(fractions)!r}, and a classifier needs "
            "classes; bin them, or pass them as strings"
        )


def _warn_of_conflicts(examples: Examples, space: LabelSpace) -> None:
    labels_of = defaultdict(set)
    for text, labels in examples:
        labels_of[comparable(text)].add(labels)
    conflicts = [(text, given) for text, given in labels_of.items() if len(given) > 1]
    if conflicts:
        text, given = conflicts[0]
        answers = sorted(repr(space.answer(labels)) for labels in given)
        warn(
            f"{len(conflicts)} text(s) appear with conflicting labels, such as {text[:60]!r} with "
            + " and ".join(answers[:5])
        )
