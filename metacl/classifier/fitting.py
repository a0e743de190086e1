"""The quick half of a fit, which `add` and `edit` repeat: from an embedded task to a predictor."""

from dataclasses import replace

from metacl.classifier.heads.embedded_task import EmbeddedTask
from metacl.classifier.heads.familiarity import fit_none_head
from metacl.classifier.presets import reads_only_english
from metacl.classifier.recipes import recipe_for
from metacl.classifier.settings import with_label_space
from metacl.prediction import Predictor
from metacl.prediction.examples import class_means


def fit_head(task: EmbeddedTask) -> Predictor:
    space, examples, encoder = task.label_space, task.examples, task.embedder.encoder
    none_head = fit_none_head(task) if space.allow_none else None
    unlabelled = task.unlabelled
    if none_head and unlabelled:
        in_scope = (1 - none_head.chances(unlabelled.embeddings)).clip(min=1e-6)
        task = replace(task, unlabelled=replace(unlabelled, weights=tuple(in_scope)))
    fitted = recipe_for(space, task.settings["head"]).fit_head(task)
    return Predictor(
        space,
        task.embedder,
        fitted.head,
        fitted.calibration,
        examples=replace(examples, held_out=tuple(map(fitted.held_out.get, examples.ids))),
        label_texts=task.label_texts,
        unlabelled=unlabelled,
        none_head=none_head,
        class_means=class_means(space, examples, task.label_texts),
        chunking=task.chunking,
        needs_spans=bool(encoder.settings.get("relations")) and examples.has_spans,
        english_only=reads_only_english(encoder),
        settings=with_label_space(task.settings, space, examples),
    )
