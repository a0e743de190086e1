"""K-fold cross-validation of a model on its own rows."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from metacl.classifier.inputs.task import FitTask
from metacl.errors import InputError, MetaclWarning, warn
from metacl.labels import LabelSpace
from metacl.prediction import Evaluation, Examples, Predictor
from metacl.text import comparable


def cross_validate(task: FitTask, folds: int, fit: Callable[[FitTask], Predictor]) -> Evaluation:
    """Every distinct text is predicted once, by a model that has seen no copy of it."""
    if not (isinstance(folds, int | np.integer) and folds >= 2):
        raise InputError(f"folds must be a whole number from 2 up, not {folds!r}")
    examples = task.examples
    fold_of = _folds(examples, folds, task.label_space)
    if len(fold_of) < folds:
        raise InputError(
            f"{folds} folds need as many examples in classes that have two or more, and the model "
            f"has {len(fold_of)}"
        )
    keys = list(map(comparable, examples.texts))
    if lone := len(set(keys)) - len(fold_of):
        warn(f"{lone:,} row(s) are their class's only example, so they are not judged")
    first_rows = {key: row for row, key in reversed(list(enumerate(keys)))}
    judged, probabilities = [], []
    for fold in range(folds):
        training = examples.take([row for row, key in enumerate(keys) if fold_of.get(key) != fold])
        rows = [first_rows[key] for key, own in fold_of.items() if own == fold]
        with warnings.catch_warnings():
            # Fitting the model itself already gave these warnings.
            warnings.simplefilter("ignore", MetaclWarning)
            model = fit(replace(task, examples=training))
        probabilities.append(model.classify([examples.texts[row] for row in rows]).probabilities)
        judged += rows
    tested = examples.take(judged)
    result = Evaluation.of(task.label_space, tested.texts, tested.labels, probabilities)
    mistakes = [each | {"row": tested.ids[each["row"]]} for each in result.mistakes]
    return replace(result, mistakes=mistakes)


def _folds(examples: Examples, folds: int, space: LabelSpace) -> dict[str, int]:
    """Each distinct text's fold. Folds are stratified, so every fit has texts of each class."""
    label_of = {comparable(text): label for text, label in examples}
    sizes, keys = Counter(label_of.values()), sorted(label_of)
    keys = [keys[row] for row in np.random.default_rng(0).permutation(len(keys))]
    keys = [key for key in keys if space.can_hold_out(label_of[key], sizes[label_of[key]])]
    keys.sort(key=lambda key: str(space.answer(label_of[key])))
    return {key: number % folds for number, key in enumerate(keys)}
