"""What a server counts, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from metacl.serving.live import LiveModel


class Metrics:
    """One app's metrics, in their own registry. No metric holds a text or a label."""

    def __init__(self, model: LiveModel) -> None:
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
        registry.register(_Reloads(model))
        ProcessCollector(registry=registry)


class _Reloads(Collector):
    def __init__(self, model: LiveModel) -> None:
        self._model = model

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = CounterMetricFamily(
            "metacl_reloads", "Loads of a changed model.", labels=["result"]
        )
        family.add_metric(["loaded"], self._model.reloads)
        family.add_metric(["failed"], self._model.failed_reloads)
        yield family
