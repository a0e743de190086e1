"""Changing a model's classes and examples. The head is fitted again, and the encoder is not."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from metacl.classifier.evidence import embed_evidence, embed_examples
from metacl.classifier.head import build_predictor
from metacl.classifier.inputs import as_rows, with_classes_of
from metacl.classifier.task import FitTask
from metacl.encoders.embedder import TorchEmbedder
from metacl.errors import InputError, unknown, warn
from metacl.prediction import Examples, LabelSpace, Predictor, PrototypeHead
from metacl.prediction.chunks import Chunking
from metacl.prediction.inputs import labelled_only, warn_of_rows_left_out
from metacl.prediction.labels import classes_in
from metacl.tables import warn_of_similar_labels
from metacl.tables.labelled import NONE_LABEL
from metacl.text import Source, comparable

_REMOVED = object()


def added(
    old: Predictor,
    texts: Any,
    labels: Any,
    descriptions: Mapping[Any, str],
    sources: Sequence[Source | None] | None,
) -> Predictor:
    known, space = _examples_of(old, "adding"), old.label_space
    new, unlabelled, without_text = as_rows(texts, labels, sources, **space.meaning)
    warn_of_rows_left_out(len(unlabelled) + without_text)
    warn_of_similar_labels((c for label in new.labels for c in classes_in(label)), space.classes)
    rows_of = _rows_by_text(known)
    corrections = {
        row: label
        for text, label in new
        for row in rows_of.get(comparable(text), [])
        if known.labels[row] != label
    }
    if corrections:
        row = min(corrections)
        warn(
            f"corrected the label of {len(corrections):,} example(s) that the model held, such as "
            f"{known.texts[row][:60]!r} from {known.labels[row]!r} to {corrections[row]!r}"
        )
    new = new.take([row for row, text in enumerate(new.texts) if comparable(text) not in rows_of])
    if not known:  # how a long text is read depends on the examples' lengths
        old = replace(
            old, chunking=Chunking.for_examples(new.texts, old.embedder, old.chunking.most)
        )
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
    _check_classes(rename, space)
    new_names = [rename.get(label, label) for label in space.classes]
    if any(name is None or not str(name).strip() for name in new_names):
        raise InputError("a class's new name cannot be empty")
    if taken := [name for name in rename.values() if new_names.count(name) > 1]:
        raise InputError(f"there is a class {taken[0]!r} already; merge the two to make them one")
    if space.allow_none or space.multi_label:
        for name in {str(space.none_label or NONE_LABEL), NONE_LABEL} & {
            *map(str, rename.values())
        }:
            raise InputError(
                f"{name!r} means that no class fits; relabel the examples to it instead"
            )
    space, examples = _mapped(space, examples, rename)
    for group in merge:
        if isinstance(group, str) or len(set(group)) < 2:
            raise InputError(f"a merge needs a list of two classes or more, not {group!r}")
        _check_classes(group, space)
        space, examples = _mapped(space, examples, dict.fromkeys(group, group[0]))
    _check_classes(gone := dict.fromkeys(remove, _REMOVED), space)
    space, examples = _mapped(space, examples, gone)

    _, labels, given = labelled_only(["text"] * len(relabel), [*relabel.values()], **space.meaning)
    if len(given) < len(relabel):
        raise InputError("an example's new label cannot be empty; remove the example instead")
    pairs = zip(_rows_of(examples, relabel), labels, strict=True)
    examples = _relabelled(examples, {row: label for rows, label in pairs for row in rows})
    unwanted = {row for rows in _rows_of(examples, remove_examples) for row in rows}
    examples = examples.take([row for row in range(len(examples)) if row not in unwanted])
    classes = with_classes_of(examples, space, space.classes).classes
    warn_of_similar_labels(classes, old.classes)
    if made := [label for label in classes if label not in space.classes]:
        warn(f"relabelling made {len(made):,} new class(es), such as {made[0]!r}")
    return _rebuilt(old, space, examples)


def with_own_classes(predictor: Predictor) -> Predictor:
    """The predictor with the settings that describe its classes updated after an edit."""
    space, examples = predictor.label_space, predictor.require_examples("editing")
    named = {label for labels in examples.labels for label in classes_in(labels)}
    listed = predictor.settings.get("classes") or []
    if not (space.multi_label and set(listed) == set(space.classes)):  # else they order the columns
        listed = [label for label in space.classes if label not in named]
    settings = {
        "allow_none": space.allow_none,
        "multi_label": space.multi_label,
        "none_label": space.none_label,
        "descriptions": list(space.descriptions.items()),
        "classes": listed or None,
    }
    return replace(predictor, settings={**predictor.settings, **settings})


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
    earlier_labels = old.require_examples("editing").labels
    had_examples = {c for label in earlier_labels for c in classes_in(label)}
    kept = [c for c in space.classes if c not in had_examples or c in space.descriptions]
    task = FitTask(
        with_classes_of(examples, space, kept), examples, (), old.settings.get("class_names", True)
    ).described(space.descriptions)
    blends = not isinstance(old.head, PrototypeHead)
    evidence, embed = task.evidence(blends), old.embedder.embed
    names = embed_evidence(lambda texts: embed(texts).vectors, evidence, space.descriptions, blends)
    new = build_predictor(
        old.embedder,
        task.label_space,
        examples,
        Examples.of(evidence.texts, evidence.labels, names),
        earlier=old,
        unlabelled=old.unlabelled,
        class_shares=old.settings.get("class_shares", "equal"),
    )
    fitted = "label_space", "head", "calibrator", "none_head", "class_means", "examples", "evidence"
    return with_own_classes(replace(old, **{name: getattr(new, name) for name in fitted}))


def _check_classes(labels: Iterable[Any], space: LabelSpace) -> None:
    for label in labels:
        if label not in space.classes:
            raise unknown("class", label, map(str, space.classes))


def _mapped(
    space: LabelSpace, examples: Examples, names: Mapping[Any, Any]
) -> tuple[LabelSpace, Examples]:
    """Apply {old: new} to the classes. Equal new names merge, and `_REMOVED` removes a class."""

    def new_label(label: Any) -> Any:
        if not isinstance(label, tuple):
            return names.get(label, label)
        classes = {names.get(each, each) for each in label} - {_REMOVED}
        return tuple(sorted(classes, key=lambda each: (isinstance(each, str), each)))

    described: dict[Any, str] = {}
    for label, words in space.descriptions.items():
        if (name := new_label(label)) is not _REMOVED:
            described[name] = f"{described.get(name, '')} {words}".strip()
    classes = tuple(c for c in dict.fromkeys(map(new_label, space.classes)) if c is not _REMOVED)
    labels = tuple(map(new_label, examples.labels))
    held_out = [each and each._replace(label=new_label(each.label)) for each in examples.held_out]
    examples = replace(
        examples,
        labels=labels,
        held_out=tuple(each if each and each.label is not _REMOVED else None for each in held_out),
    ).take([row for row, label in enumerate(labels) if label is not _REMOVED])
    return replace(space, classes=classes, descriptions=described), examples


def _relabelled(examples: Examples, labels: Mapping[int, Any]) -> Examples:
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
