"""Changing a model's classes and examples. The head is fitted again, and the encoder is not."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn.utils import vector_to_parameters

from metacl.classifier.embedding import embed_examples, embed_names
from metacl.classifier.fitting import fit_head
from metacl.classifier.heads.embedded_task import EmbeddedTask
from metacl.classifier.heads.familiarity import SHARE_IN_TRAINING
from metacl.classifier.inputs.task import FitTask
from metacl.classifier.recipes import recipe_for
from metacl.classifier.start import Start
from metacl.encoders.embedder import TorchEmbedder
from metacl.errors import InputError, unknown, warn
from metacl.labels import NOT_LABELLED, Labels, LabelSpace, TextRow
from metacl.labels.rows import sorted_labels
from metacl.labels.spelling import warn_of_similar_labels
from metacl.labels.values import as_labels, plain
from metacl.prediction import Examples, Predictor
from metacl.prediction.finding import with_finder
from metacl.reading.finder import usual_size_of
from metacl.text import comparable

_REMOVED = object()


def added(old: Predictor, rows: Sequence[TextRow], descriptions: Mapping[Any, str]) -> Predictor:
    """See `FewShotClassifier.add`."""
    known, space, new = _examples_of(old, "adding"), old.label_space, Examples.from_rows(rows)
    warn_of_similar_labels(sorted_labels(new.classes), space.classes)
    rows_of = _rows_by_text(known)
    corrections = {
        row: labels
        for text, labels in new
        for row in rows_of.get(comparable(text), [])
        if known.labels[row] != labels
    }
    if corrections:
        row = min(corrections)
        before, after = space.answer(known.labels[row]), space.answer(corrections[row])
        warn(
            f"corrected the label of {len(corrections):,} example(s) that the model held, such as "
            f"{known.texts[row][:60]!r} from {before!r} to {after!r}"
        )
    new = new.take([row for row, text in enumerate(new.texts) if comparable(text) not in rows_of])
    examples = _relabelled(known, corrections).extended(
        embed_examples(new, old.embedder, old.chunking)
    )
    described = replace(space, descriptions={**space.descriptions, **descriptions})
    return _rebuilt(old, described, examples)


def edited(
    old: Predictor,
    rename: Mapping[Any, Any],
    merge: Iterable[Sequence[Any]],
    remove: Iterable[Any],
    relabel: Mapping[str | int, Any],
    remove_examples: Iterable[str | int],
) -> Predictor:
    """See `FewShotClassifier.edit`."""
    examples, space = _examples_of(old, "editing"), old.label_space
    if isinstance(remove, str) or isinstance(remove_examples, str):
        raise InputError("pass a list of what to remove, not one string")
    _check_new_names(rename, space)
    space, examples = _mapped(space, examples, rename)
    for group in merge:
        if isinstance(group, str) or len(set(group)) < 2:
            raise InputError(f"a merge needs a list of two classes or more, not {group!r}")
        _check_classes(group, space)
        space, examples = _mapped(space, examples, dict.fromkeys(group, group[0]))
    gone = dict.fromkeys(remove, _REMOVED)
    _check_classes(gone, space)
    space, examples = _mapped(space, examples, gone)

    corrections: dict[int, Labels] = {}
    for rows, value in zip(_rows_of(examples, relabel), relabel.values(), strict=True):
        (labels,) = as_labels(space, (value,))
        if labels is NOT_LABELLED:
            raise InputError("an example's new label cannot be empty; remove the example instead")
        corrections |= dict.fromkeys(rows, labels)
    examples = _relabelled(examples, corrections)
    unwanted = {row for rows in _rows_of(examples, remove_examples) for row in rows}
    examples = examples.take([row for row in range(len(examples)) if row not in unwanted])
    classes = sorted_labels({*space.classes, *examples.classes})
    warn_of_similar_labels(classes, old.classes)
    if made := [label for label in classes if label not in space.classes]:
        warn(f"relabelling made {len(made):,} new class(es), such as {made[0]!r}")
    return _rebuilt(old, space, examples)


def _examples_of(predictor: Predictor, purpose: str) -> Examples:
    if not isinstance(predictor.embedder, TorchEmbedder):
        raise InputError("this model is exported or distilled; change the one that it came from")
    return predictor.require_examples(purpose)


def _rebuilt(old: Predictor, space: LabelSpace, examples: Examples) -> Predictor:
    """Fit the head again to the edited examples.

    A class that has lost its last example is removed, unless it has a description. A class that
    never had an example is kept.
    """
    assert isinstance(old.embedder, TorchEmbedder)
    emptied = old.require_examples("editing").classes - examples.classes
    kept = [c for c in space.classes if c not in emptied or c in space.descriptions]
    # Models of older releases lack the settings that came later.
    settings = {"head": "blend", "class_shares": "equal", "class_names": True, **old.settings}
    settings.setdefault("none_share", SHARE_IN_TRAINING if space.allow_none else None)
    task = FitTask.of(replace(space, classes=tuple(kept)), examples, (), settings["class_names"])
    recipe_for(space, settings["head"]).check(task)
    gate = Start.open("general").gate
    if (weights := getattr(old.head, "gate", None)) is not None:
        vector_to_parameters(torch.tensor(weights), gate.parameters())
    names, finder = embed_names(task, old.embedder), old.chunking.finder
    size = finder.usual_size if finder else usual_size_of(examples.texts)
    embedded = EmbeddedTask(
        task.label_space,
        old.embedder,
        with_finder(old.chunking, old.embedder, task.label_space, examples, names, size),
        examples,
        names,
        old.unlabelled,
        gate,
        settings,
        earlier=old,
    )
    new = replace(fit_head(embedded), text_columns=old.text_columns)
    warn_of_lost_threshold(old)
    return new


def warn_of_lost_threshold(old: Predictor) -> None:
    """A head that is fitted again has other confidences, so nothing that `calibrate` did holds."""
    if old.promise:
        warn(
            "the model has changed, so its threshold and its promise of "
            f"{old.promise.precision:.1%} precision are dropped; run `metacl calibrate` again"
        )


def _check_new_names(rename: Mapping[Any, Any], space: LabelSpace) -> None:
    _check_classes(rename, space)
    uses = Counter(rename.get(label, label) for label in space.classes)
    for name in rename.values():
        if name is None or not str(name).strip():
            raise InputError("a class's new name cannot be empty")
        if uses[name] > 1:
            raise InputError(f"there is a class {name!r} already; merge the two to make them one")
        if space.means_none(name):
            raise InputError(
                f"{name!r} means that no class fits; relabel the examples to it instead"
            )


def _check_classes(labels: Iterable[Any], space: LabelSpace) -> None:
    for label in labels:
        if label not in space.classes:
            raise unknown("class", label, map(str, space.classes))


def _mapped(
    space: LabelSpace, examples: Examples, names: Mapping[Any, Any]
) -> tuple[LabelSpace, Examples]:
    """Apply {old: new} to the classes. Equal new names merge, and `_REMOVED` removes a class."""

    def new_names(classes: Iterable[Any]) -> tuple[Any, ...]:
        renamed = dict.fromkeys(plain(names.get(label, label)) for label in classes)
        return tuple(label for label in renamed if label is not _REMOVED)

    descriptions: dict[Any, str] = {}
    for label, words in space.descriptions.items():
        for name in new_names([label]):
            descriptions[name] = f"{descriptions.get(name, '')} {words}".strip()
    new_space = replace(
        space,
        classes=new_names(space.classes),
        descriptions=descriptions,
        column_order=new_names(space.column_order),
    )

    def is_lost(labels: Labels) -> bool:
        return bool(labels) and not new_names(labels) and not space.outlives_its_classes

    held_out = tuple(
        each._replace(labels=sorted_labels(new_names(each.labels)))
        if each and not is_lost(each.labels)
        else None
        for each in examples.held_out
    )
    kept = [row for row, labels in enumerate(examples.labels) if not is_lost(labels)]
    labels = tuple(sorted_labels(new_names(labels)) for labels in examples.labels)
    return new_space, replace(examples, labels=labels, held_out=held_out).take(kept)


def _relabelled(examples: Examples, labels: Mapping[int, Labels]) -> Examples:
    """Apply {row: label}. Those rows' held-out predictions are stale, so they are dropped."""
    return replace(
        examples,
        labels=tuple(labels.get(row, label) for row, label in enumerate(examples.labels)),
        held_out=tuple(None if row in labels else e for row, e in enumerate(examples.held_out)),
    )


def _rows_by_text(examples: Examples) -> dict[Any, list[int]]:
    rows = defaultdict(list)
    for row, text in enumerate(examples.texts):
        rows[comparable(text)].append(row)
    return dict(rows)


def _rows_of(examples: Examples, wanted: Iterable[str | int]) -> list[list[int]]:
    """For each text or row id, the positions of the examples that have it."""
    known = _rows_by_text(examples) | {own: [row] for row, own in enumerate(examples.ids)}
    found = []
    for each in wanted:
        if (key := comparable(each) if isinstance(each, str) else each) not in known:
            what = f"the text {each[:60]!r}" if isinstance(each, str) else f"the row id {each}"
            raise InputError(f"the model has no example with {what}; `add` takes new ones")
        found.append(known[key])
    return found
