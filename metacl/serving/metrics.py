"""What a server counts, for Prometheus."""

from collections import Counter as Tally
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from metacl.labels import Labels
from metacl.serving.live import LiveModel

_KINDS = "class", "none", "abstained", "empty"
_SIZES = [2**power for power in range(11)]
_CHANCES = [*(tenths / 10 for tenths in range(1, 10)), 0.95, 0.99, 1]
_MOST_NAMED_CLASSES = 1000
_LONGEST_NAME = 200


class Metrics(Collector):
    """One app's metrics, in their own registry. They hold the classes' names, but no text."""

    def __init__(self, model: LiveModel) -> None:
        self._model, self._classes = model, Tally[str]()
        self.registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "metacl", "registry": self.registry}
        self.requests = Counter("requests", "Requests to predict, by status.", ["status"], **ours)
        self.seconds = Histogram("request_seconds", "Time to answer a request to predict.", **ours)
        self.batch_texts = Histogram("batch_texts", "Texts taken at once.", buckets=_SIZES, **ours)
        self.cut_texts = Counter("cut_texts", "Texts past the model's length limit.", **ours)
        self.waiting_texts = Gauge("waiting_texts", "Texts that wait for the model.", **ours)
        self.waiting_tokens = Gauge("waiting_tokens", "About how many tokens those have.", **ours)
        self._confidence = Histogram("confidence", "Of each answer.", buckets=_CHANCES, **ours)
        answers = Counter("answers", "Texts, by the kind of their answer.", ["kind"], **ours)
        self._kinds = {kind: answers.labels(kind) for kind in _KINDS}
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def count(self, kind: str, confidence: float | None = None, labels: Labels = ()) -> None:
        """Count what became of one text. `kind` is class, none, abstained or empty."""
        self._kinds[kind].inc()
        self._classes.update(map(str, labels))
        if confidence is not None:
            self._confidence.observe(confidence)

    def collect(self) -> Iterator[Metric]:
        """The series that follow the served model, so that those of a removed class end."""
        predictor, version = self._model.current
        yield InfoMetricFamily("metacl_model", "The served model.", {"version": version})
        reloads = {"loaded": self._model.reloads, "failed": self._model.failed_reloads}
        yield _counters("metacl_reloads", "Loads of a changed model.", "result", reloads)

        # Every series costs Prometheus memory, so the classes past the limit share the empty name.
        series: Tally[str] = Tally()
        for place, name in enumerate(map(str, predictor.label_space.classes)):
            shown = name[:_LONGEST_NAME] if place < _MOST_NAMED_CLASSES else ""
            series[shown] += self._classes[name]
        yield _counters("metacl_classes", "Texts that were given each class.", "class", series)


def _counters(name: str, meaning: str, label: str, counts: dict[str, int]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family
