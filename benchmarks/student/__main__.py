"""Trains the students in runs/student, or resumes them, and scores them along the way.

Words on the command line select results.
"""

from typing import Any

from benchmarks.common import measure, score_once
from benchmarks.student.fitting import FITTED_SIZES, accuracies, prediction_times
from benchmarks.student.runs import FEWER_SOURCES, PAIR, SIX_LAYERS, STARTS, TWELVE_LAYERS
from benchmarks.student.validation import TOKENS, on_validation
from metacl import load_config
from metacl.classifier.presets import E5_SMALL
from metacl.encoders import TransformerEncoder
from metacl.training.builders.instances import build_teacher


def pair() -> Any:
    return build_teacher(load_config("general/student", {"learner.teacher": PAIR}))


PEERS = {
    "the pair": pair,
    "its MiniLM": lambda: pair().members[0],
    "its e5": lambda: pair().members[1],
    "stock e5": lambda: TransformerEncoder(E5_SMALL, inner_layer=8, max_length=TOKENS),
}

if __name__ == "__main__":
    for name, peer in PEERS.items():
        score_once("student", name, lambda build: {"tasks": on_validation(build())}, peer)
    for student in [*STARTS, *FEWER_SOURCES, SIX_LAYERS]:
        student.measure()
    for size in FITTED_SIZES:
        score_once("student", f"fit/{size}/frozen", accuracies, size, False)
        score_once("student", f"fit/{size}/tuned", accuracies, size, True)
    measure("student", "predict", prediction_times)
    TWELVE_LAYERS.measure()  # last, since it takes the longest
