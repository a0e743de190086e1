"""Which trials there are. The validation tasks choose the settings, and the test sources judge."""

from functools import cache

from benchmarks.student.validation import whole_validation_tasks
from benchmarks.tuning.trials import Size, Trial
from metacl import load_config
from metacl.data import Splits
from metacl.training.builders.splits import build_splits

MANY_CLASSES = Size(ways=50, shots=10, steps=60, drawn=10, queries=400)
SIZES = {
    "8 a class": Size(ways=5, shots=8, steps=10, drawn=64),
    "24 a class": Size(ways=5, shots=24, steps=20, drawn=64),
    "64 a class": Size(ways=5, shots=64, steps=40, drawn=64),
    "200 a class": Size(ways=5, shots=200, steps=60, drawn=200),
    "10 of many classes": MANY_CLASSES,
}
# The beginnings of the tasks' names, of as many kinds as two cores can afford.
_WITH_FEW_CLASSES = (
    *("trec", "task517", "task1495", "isear", "subj", "leopard_airline", "tweet_offensive"),
    *("task1163", "stackoverflow", "task195"),
)
_WITH_MANY_CLASSES = ("acid", "covidq", "liar", "stackoverflow", "clinc", "task1592", "task682")


def validation_trials(size: Size) -> list[Trial]:
    names = _WITH_MANY_CLASSES if size is MANY_CLASSES else _WITH_FEW_CLASSES
    return [Trial.of(t, size) for t in whole_validation_tasks() if t.name.startswith(names)]


def held_out_trials(size: Size) -> list[Trial]:
    """One for each test source that has two classes with rows to spare."""
    tasks = [t for t in splits().test.tasks if (t.corpus.sizes > size.drawn + 30).sum() > 1]
    return [Trial.of(task, size) for task in {task.source: task for task in tasks}.values()]


@cache
def splits() -> Splits:
    return build_splits(load_config("general/adapter").data, 0)
