"""The tables of prediction's speed: `benchmarks.serving`, `beside_long` and `quantisation`."""

from typing import Any

from benchmarks.common import stored
from benchmarks.tables.cells import Rows, interval


def ratios() -> Rows:
    results = stored("serving")
    yield ["work", "peer", "times as fast", "metacl", "the peer"]
    for study, work, peer, describe in [
        (
            "starting",
            "from the command to the first prediction",
            "importing sentence-transformers and encoding one text",
            _start,
        ),
        ("latency", "one short text", "SetFit's `predict`", _latency),
        ("serving", "`serve` with 32 clients", "SetFit behind FastAPI", _load),
        ("predicting", "`predict` on the test rows", "sentence-transformers' `encode`", _bulk),
        ("distilling", "a distilled model on the test rows", "its teacher", _student),
    ]:
        result = results[study]
        cells = [f"{_ratio(result):.1f}", describe(result, "metacl"), describe(result, "peer")]
        yield [work, peer, *cells]


def beside_long() -> Rows:
    yield ["model", "alone", "beside the largest request", "beside nine long requests", "processor"]
    for kind, result in stored("beside-long").items():
        waits = (result[case] for case in ("alone", "largest", "several"))
        cells = ["median {median:,} ms, worst {worst:,}".format_map(each) for each in waits]
        yield [kind, *cells, "{processor}, {threads} thread(s)".format_map(result["machine"])]


def quantisers() -> Rows:
    cells = "{time_of_fp32:.2f}", "{agreement:.1%}", "{with_redoing:.2f}"
    yield ["encoder", "quantiser", "time", "same label as fp32", "time with redoing"]
    for encoder, results in stored("quantisation").items():
        for key in ("metacl", "static", "dynamic", "blockwise"):
            figures = (cell.format_map(results[key]) for cell in cells)
            yield [encoder.partition("/")[2] if key == "metacl" else "", key, *figures]


def _ratio(result: dict[str, Any]) -> float:
    if "ms" in result:
        return result["ms"]["peer"] / result["ms"]["metacl"]
    return result["metacl"]["per second"] / result["peer"]["per second"]


def _start(result: dict[str, Any], side: str) -> str:
    return f"{result['ms'][side] / 1e3:.1f} s, {result['megabytes'][side]:,} MB"


def _latency(result: dict[str, Any], side: str) -> str:
    return f"{result['ms'][side]:.1f} ms"


def _load(result: dict[str, Any], side: str) -> str:
    figures = "{per second:.0f} a second, {failed} failed; p50 {p50:,.0f} ms, p99 {p99:,.0f} ms"
    return figures.format_map(result[side])


def _bulk(result: dict[str, Any], side: str) -> str:
    seconds = f"{result['ms'][side] / 1e3:.1f} s"
    if side == "peer":
        return seconds
    return (
        f"{seconds}; the fitted folder takes {result['ms']['fitted'] / 1e3:.1f} s, and "
        f"{result['changed labels']} of {result['rows']:,} labels differ"
    )


def _student(result: dict[str, Any], side: str) -> str:
    return f"{result['ms'][side] / 1e3:.2f} s, accuracy {interval(*result['accuracy'][side])}"
