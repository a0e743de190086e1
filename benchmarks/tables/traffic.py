"""The tables of promises, the share of "none" and drift."""

from statistics import fmean

from benchmarks.common import stored
from benchmarks.tables.cells import Rows, signed

SETS = {
    "banking77": "BANKING77, 5-shot",
    "clinc150": "CLINC150, 5-shot, with none",
    "hint3_curekart": "HINT3 Curekart, with none",
    "hint3_sofmattress": "HINT3 SOFMattress, with none",
    "ag_news": "AG News, 8-shot",
    "cr": "CR, 8-shot",
    "nlupp_banking": "NLU++, several labels",
}
SIZES = (100, 300, 1000)


def _results(kind: str) -> dict[str, dict]:
    results = stored("traffic")
    return {
        title: results[key] for name, title in SETS.items() if (key := f"{kind}/{name}") in results
    }


def promises() -> Rows:
    yield ["promise made / broken, % of draws", *(f"{size:,} rows" for size in SIZES)]
    for title, result in _results("promise").items():
        percents = (
            [100 * result[str(size)][key] / result["draws"] for key in ("made", "broken")]
            for size in SIZES
        )
        yield [title, *(f"{made:.0f} / {broken:.1f}" for made, broken in percents)]


def coverage() -> Rows:
    yield ["% of traffic given a class", *(f"{size:,} rows" for size in SIZES), "best in hindsight"]
    for title, result in _results("promise").items():
        shares = [*(result[str(size)]["coverage"] for size in SIZES), result["best coverage"]]
        yield [title, *(f"{100 * share:.1f}" for share in shares)]


def none_share() -> Rows:
    yield ["data", "off-topic", "accuracy", "over the true share", 'over a model without "none"']
    for title, result in _results("share").items():
        for share, draws in result.items():
            own = draws["estimated"]
            gains = (
                [a - b for a, b in zip(own, draws[key], strict=True)]
                for key in ("known", "without")
            )
            name = title.removesuffix(", with none")
            yield [name, f"{float(share):.0%}", f"{100 * fmean(own):.1f}", *map(signed, gains)]


def drift() -> Rows:
    result = stored("traffic")["drift"]
    yield ["rows", "of new classes", "alarms", "new classes named, of 5", "topics listed"]
    yield ["1,000", "0%", f"{result['false alarms']} of {result['quiet draws']}", "", ""]
    for week, draws in result["weeks"].items():
        rows, share = week.split()
        alarms = f"{sum(draw['drifted'] for draw in draws)} of {len(draws)}"
        means = (f"{fmean(draw[key] for draw in draws):.1f}" for key in ("new", "topics"))
        yield [f"{int(rows):,}", f"{float(share):.0%}", alarms, *means]
