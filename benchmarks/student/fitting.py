"""The finished student in a classifier: its accuracy on the trials of `tuning`, and its speed."""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import race
from benchmarks.student.runs import SIX_LAYERS
from benchmarks.student.validation import TOKENS, validation_tasks
from benchmarks.tuning.tasks import SIZES, validation_trials
from benchmarks.tuning.trials import Trial
from metacl import FewShotClassifier, Run

FITTED_SIZES = ("64 a class", "10 of many classes")


def finished_student() -> Path:
    run = Run(SIX_LAYERS.folder)
    if run.step("last") < run.config.steps:
        raise SystemExit(f"{run.folder} has not finished training")
    return run.folder


def fitted_accuracy(trial: Trial, **settings: Any) -> float:
    """The accuracy after `fit` on the trial's examples and names."""
    names = dict(zip(trial.examples.classes, trial.names.texts, strict=True))
    classifier = FewShotClassifier(
        class_names=False, descriptions=names, max_length=TOKENS, max_chunks=1, **settings
    )
    classifier.fit(trial.examples.texts, trial.examples.labels)
    return round(classifier.score(trial.queries.texts, trial.queries.labels), 4)


def accuracies(size: str, is_tuned: bool) -> dict[str, float]:
    """By trial, under the names that the pair's results have in `tuning`."""
    steps = SIZES[size].steps if is_tuned else 0
    return {
        trial.name: fitted_accuracy(trial, from_run=finished_student(), steps=steps)
        for trial in validation_trials(SIZES[size])
    }


def prediction_times() -> dict[str, Any]:
    """Milliseconds a text, on 20 texts of each validation task, with up to 256 tokens."""
    corpora = [corpus for corpus, _ in validation_tasks().values()]
    texts = [text for corpus in corpora for text in corpus.texts[:20]]
    contenders = {}
    for name, run in {"the pair": None, "the student": finished_student()}.items():
        classifier = FewShotClassifier(from_run=run, steps=0, max_length=256, max_chunks=1)
        classifier.fit(corpora[0].texts, corpora[0].labels)
        contenders[name] = partial(classifier.predict, texts)
    return race(contenders, turns=3, units=len(texts))
