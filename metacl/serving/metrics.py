"""What a server counts, for Prometheus."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from metacl.labels import Labels
from metacl.serving.live import LiveModel

_KINDS = "class", "none", "abstained", "empty"
_MOST_NAMED_CLASSES = 1000
_LONGEST_NAME = 200


class Metrics(Collector):
    """One app's metrics, in their own registry. They hold the classes' names, but no text."""

    def __init__(self, model: LiveModel) -> None:
        self._model = model
        self._kinds, self._classes = Tally[str](), Tally[str]()
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "metacl_requests", "Requests to predict, by status.", ["status"], registry=registry
        )
        self.seconds = Histogram(
            "metacl_request_seconds", "Time to answer a request to predict.", registry=registry
        )
        self.batch_texts = Histogram(
            "metacl_batch_texts",
            "Texts that the model took at once.",
            buckets=[2**power for power in range(11)],
            registry=registry,
        )
        self.cut_texts = Counter(
            "metacl_cut_texts", "Texts past the model's length limit.", registry=registry
        )
        self.waiting_texts = Gauge(
            "metacl_waiting_texts", "Texts that are waiting for the model.", registry=registry
        )
        self.waiting_tokens = Gauge(
            "metacl_waiting_tokens", "About how many tokens those texts have.", registry=registry
        )
        self._confidence = Histogram(
            "metacl_confidence",
            "The confidence of each text's answer.",
            buckets=[*(tenths / 10 for tenths in range(1, 10)), 0.95, 0.99, 1],
            registry=registry,
        )
        registry.register(self)
        ProcessCollector(registry=registry)

    def count(self, kind: str, confidence: float | None = None, labels: Labels = ()) -> None:
        """Count what became of one text. `kind` is class, none, abstained or empty."""
        self._kinds[kind] += 1
        self._classes.update(map(str, labels))
        if confidence is not None:
            self._confidence.observe(confidence)

    def collect(self) -> Iterator[Metric]:
        """The series that follow the served model, so that those of a removed class end."""
        predictor, version = self._model.current
        yield InfoMetricFamily("metacl_model", "The served model.", {"version": version})
        reloads = {"loaded": self._model.reloads, "failed": self._model.failed_reloads}
        yield _counters("metacl_reloads", "Loads of a changed model.", "result", reloads)
        kinds = {kind: self._kinds[kind] for kind in _KINDS}
        yield _counters("metacl_answers", "Texts, by the kind of their answer.", "kind", kinds)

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
