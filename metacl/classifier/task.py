"""What a fit learns from: the classes, the examples and the unlabelled texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from metacl.classifier.evidence import class_evidence
from metacl.classifier.inputs import (
    as_classes,
    as_descriptions,
    as_rows,
    refuse_continuous,
    warn_if_several_labels,
    warn_of_conflicts,
    with_classes_of,
)
from metacl.data import Corpus
from metacl.errors import InputError, warn
from metacl.prediction import Examples, LabelSpace, Predictor
from metacl.prediction.inputs import as_texts, is_indicator_matrix, warn_of_rows_left_out
from metacl.prediction.labels import classes_in
from metacl.tables import warn_of_similar_labels
from metacl.tables.labelled import NONE_LABEL
from metacl.text import Source, comparable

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
        cls,
        settings: Mapping[str, Any],
        texts: Any,
        labels: Any,
        sources: Sequence[Source | None] | None,
        weights: Any,
        unlabelled: Any,
    ) -> Self:
        """From the estimator's parameters and the arguments of its `fit`."""
        listed, multi_label = as_classes(settings["classes"]), bool(settings["multi_label"])
        described = {label: words for label, words in listed.items() if words}
        described |= as_descriptions(settings["descriptions"])
        allow_none = bool(settings["allow_none"]) or settings["none_label"] is not None
        space = LabelSpace(
            tuple(listed), {}, allow_none and not multi_label, multi_label, settings["none_label"]
        )
        texts = as_texts([] if texts is None else texts)
        if labels is None and not listed:
            raise InputError("give the texts' labels, or name the classes")
        given = [""] * len(texts) if labels is None else labels
        examples, spare, without_text = as_rows(texts, given, sources, weights, **space.meaning)
        if multi_label and is_indicator_matrix(labels):
            columns = getattr(labels, "columns", listed or range(np.shape(labels)[1]))
            listed = dict.fromkeys(columns, "")
        elif not multi_label:
            refuse_continuous(examples.labels)
            if settings["class_names"] and _are_encoded(labels):
                listed, described = _by_number(len(np.unique(labels)), listed, described)
        space = with_classes_of(examples, space, listed)
        warn_of_similar_labels(space.classes)
        if not multi_label:
            warn_if_several_labels(space.classes)
        if NONE_LABEL in space.classes and not allow_none:
            warn(
                f"{NONE_LABEL!r} is taken as an ordinary class; --allow-none makes it mean no class"
            )

        if space.none_label is not None and not multi_label and None not in examples.labels:
            warn(f"no row has the label {space.none_label!r}, so there is no example of none")

        can_adapt = settings["head"] == "blend" and not multi_label
        others = as_texts([] if unlabelled is None else unlabelled)
        if others and not can_adapt:
            raise InputError("unlabelled texts need the blend head, and one label a row")
        if weights is not None and settings["head"] != "blend":
            raise InputError("sample weights need the blend head")
        adapts = can_adapt and settings["adapt"]
        warn_of_rows_left_out(without_text + (0 if adapts else len(spare)))
        if adapts and spare and labels is not None:
            warn(f"{len(spare):,} row(s) have no label, so they only adapt the model")
        others = unlabelled_sample([*others, *(spare if adapts else [])], len(space))
        if settings["class_shares"] == "unlabelled" and not others:
            raise InputError("estimating class shares needs unlabelled texts; give --unlabelled")
        return cls(space, examples, others, settings["class_names"]).described(described)

    @classmethod
    def held_by(cls, predictor: Predictor, purpose: str, class_names: bool) -> Self:
        """The task stored in a model. `purpose` goes into the error if the model has no texts."""
        examples, unlabelled = predictor.require_examples(purpose), predictor.unlabelled
        examples = replace(examples, held_out=(None,) * len(examples))
        return cls(
            predictor.label_space, examples, unlabelled.texts if unlabelled else (), class_names
        )

    def described(self, descriptions: Mapping[Any, str]) -> Self:
        """Set the descriptions, and check that each class has an example, name or description."""
        task = replace(self, label_space=replace(self.label_space, descriptions=descriptions))
        for label in descriptions.keys() - set(self.label_space.classes):
            warn(f"there is a description of {label!r}, which has no examples; it is unused")
        warn_of_conflicts(self.examples)
        if self.label_space.multi_label:
            if len(self.examples) < 2 or not any(self.examples.labels):
                raise InputError(
                    "several labels a row need labelled examples; names are not enough"
                )
        elif empty := task.classes_without_evidence():
            raise InputError(
                f"the class {empty[0]!r} has no example and no description, and its name "
                + ("is not made of words" if self.class_names else "is not to be used")
            )
        return task

    def classes_without_evidence(self) -> list[Any]:
        known = {*self.examples.labels, *self.evidence(blends=True).labels}
        return [label for label in self.label_space.classes if label not in known]

    @property
    def texts(self) -> list[str]:
        """The texts from which to detect the task's language."""
        found = [*self.examples.texts, *self.unlabelled]
        return found or self.evidence(blends=True).texts

    def evidence(self, blends: bool) -> Corpus:
        """The classes' names and descriptions, as further examples."""
        space = self.label_space
        return class_evidence(space.classes, self.class_names, space.descriptions, not blends)

    def tuning_rows(self, blends: bool) -> list[tuple[str, Any, float]]:
        """(text, label, weight) for fine-tuning; empty with no examples or only one class."""
        space, examples = self.label_space, self.examples
        if len(space) < 2 or not any(map(classes_in, examples.labels)):
            return []
        rows = [
            (text, label, weight)
            for (text, label), weight in zip(examples, examples.row_weights.tolist(), strict=True)
            if label is not None
        ]
        for text, label in self.evidence(blends):
            rows.append((text, (label,) if space.multi_label else label, 1.0))
        if not blends:
            return rows
        distinct: dict[tuple[str, Any, float], tuple[str, Any, float]] = {}
        for row in rows:
            distinct.setdefault((comparable(row[0]), *row[1:]), row)
        return list(distinct.values())


def unlabelled_sample(texts: Sequence[str], classes: int) -> list[str]:
    distinct = [text for text in dict.fromkeys(texts) if text.strip()]
    most = int(np.clip(_UNLABELLED_PER_CLASS * classes, *_UNLABELLED_LIMITS))
    return [
        distinct[row] for row in sorted(np.random.default_rng(0).permutation(len(distinct))[:most])
    ]


def _are_encoded(labels: Any) -> bool:
    """Whether the labels are the integers from 0, as scikit-learn's `LabelEncoder` gives them."""
    if not (isinstance(labels, np.ndarray) and labels.dtype.kind == "i" and labels.size):
        return False
    return labels.min() == 0 and labels.max() == len(np.unique(labels)) - 1


def _by_number(
    count: int, listed: dict[Any, str], described: dict[Any, str]
) -> tuple[dict[Any, str], dict[Any, str]]:
    """Re-key the listed classes and the descriptions for labels that scikit-learn has encoded.

    `cross_val_predict` and `VotingClassifier` replace each label by its index among the sorted
    labels. If all the names are known, each numbered class gets its name as a description.
    """
    names = {*listed, *described}
    if len(names) == count and all(isinstance(name, str) for name in names):
        if list(listed) != sorted(listed):
            warn(
                f"the label 0 is taken to be {min(names)!r}, as scikit-learn numbers classes in "
                "sorted order; for your own order, pass classes=dict(enumerate(names))"
            )
        words = class_evidence(sorted(names), True, described, bare_answers=False)
        numbers = {name: number for number, name in enumerate(sorted(names))}
        return {}, {numbers[name]: text for text, name in words}
    if not any(isinstance(name, int) for name in names):
        warn(
            "the labels are the numbers from 0, so no class name helps the model; if scikit-learn "
            "encoded them, as cross_val_predict and VotingClassifier do, list the names in classes="
        )
    return listed, described
