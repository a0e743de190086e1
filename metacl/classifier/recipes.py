"""How each kind of label space is fitted: with which fine-tuning loss, and which head."""

from collections.abc import Callable
from typing import Any, NamedTuple

from metacl.classifier.heads.blending import fit_blend
from metacl.classifier.heads.embedded_task import EmbeddedTask, FittedHead
from metacl.classifier.heads.stacking import fit_stacked
from metacl.classifier.inputs.task import FitTask
from metacl.encoders import Encoder
from metacl.errors import InputError, unknown
from metacl.labels import LabelSpace, OneLabel, SeveralLabels
from metacl.learners import Learner
from metacl.learners.blend.label_directions import LabelDirections
from metacl.learners.blend.prototype_bank import PrototypeBank
from metacl.prediction import Examples
from metacl.prediction.heads import HEADS

OWN_HEADS = ("blend", "prototypes")
"""The values of `head` that mean the label space's own. `presets.spelled_out` tells them apart."""


class Recipe(NamedTuple):
    """The parts that a fit takes.

    Attributes:
        tuning_learner: makes the learner that fine-tunes an encoder on embedded rows.
        check: refuses a task that the head cannot learn, before the slow work.
        adapts: whether the head uses unlabelled texts and class priors.
    """

    tuning_learner: Callable[[Encoder, Examples, LabelSpace], Learner]
    check: Callable[[FitTask], None]
    fit_head: Callable[[EmbeddedTask], FittedHead]
    adapts: bool


def _needs_a_text_for_each_class(task: FitTask) -> None:
    if unknowable := task.unknowable_classes:
        raise InputError(
            f"the class {unknowable[0]!r} has no example and no description, and its name "
            + ("is not made of words" if task.class_names else "is not to be used")
        )


def _needs_examples(task: FitTask) -> None:
    if len(task.examples) < 2 or not task.examples.classes:
        raise InputError("several labels a row need labelled examples; names are not enough")


_RECIPES = {
    OneLabel.kind: Recipe(PrototypeBank.of, _needs_a_text_for_each_class, fit_blend, True),
    SeveralLabels.kind: Recipe(LabelDirections, _needs_examples, fit_stacked, False),
}


def recipe_for(space: LabelSpace, head: str) -> Recipe:
    """The label space's own recipe, perhaps with a head that a user has registered."""
    if head in OWN_HEADS:
        return _RECIPES[space.kind]
    registered: dict[str, Any] = {kind: own for kind, own in HEADS.items() if hasattr(own, "fit")}
    if head not in registered:
        raise unknown("head", head, [*OWN_HEADS, *registered])
    return _RECIPES[space.kind]._replace(fit_head=registered[head].fit, adapts=False)
