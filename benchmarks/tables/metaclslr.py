"""MetaCLSLR's tables from our studies, with the paper's figures in brackets."""

from collections import defaultdict
from statistics import fmean

from benchmarks.common import stored
from benchmarks.tables.cells import PUBLISHED, Cell, Rows, cells, read_cells
from benchmarks.tables.results import spread

HATT = "paper/fewrel/hatt"
FEWREL_TESTS = ["5-way 1-shot", "5-way 5-shot", "10-way 1-shot", "10-way 5-shot"]
TOPIC_TESTS = ["3-way 1-shot", "3-way 5-shot", "6-way 1-shot", "6-way 5-shot"]
OPTIMISERS = ("Adam", "RMSProp", "Adadelta")
TOPICS = {"20news": "20 Newsgroups", "dbpedia": "DBpedia"}

# Each setting's tests, in the order of its study.
Runs = dict[str, list[Cell]]


def runs_of(*studies: str) -> Runs:
    runs = defaultdict(list)
    for study in studies:
        for cell in read_cells(f"paper/{study}"):
            runs[cell.setting].append(cell)
    return dict(runs)


def fewrel_runs() -> Runs:
    return runs_of("ablation", "controls", "rate-controls", "optimisers")


def topic_runs(data: str) -> Runs:
    return runs_of(data)


def by_seed(tests: list[Cell]) -> list[float]:
    """Each seed's mean over the tests."""
    return [fmean(own) for own in zip(*(cell.finished for cell in tests), strict=True)]


def beside(ours: list[Cell], published: list[float]) -> list[str]:
    return [cell.beside(figure) for cell, figure in zip(ours, published, strict=True)]


def fewrel() -> Rows:
    yield ["PN on FewRel", *FEWREL_TESTS, "mean"]
    for setting, tests in fewrel_runs().items():
        yield [setting, *tests, f"{100 * fmean(by_seed(tests)):.1f}"]


def topics() -> Rows:
    yield ["PN on", "method", *TOPIC_TESTS]
    for data, name in TOPICS.items():
        for number, (setting, tests) in enumerate(topic_runs(data).items()):
            published = PUBLISHED[f"paper/{data}/proto"].get(setting)
            yield [
                "" if number else name,
                setting,
                *(beside(tests, published) if published else tests),
            ]


def baseline_rates() -> Rows:
    yield ["plain PN on", "validation accuracy at each rate"]
    for data, name in ({"fewrel": "FewRel"} | TOPICS).items():
        scores = {cell.setting: cell.validation for cell in read_cells(f"paper/{data}-rate")}
        yield [name, _best_in_bold(scores)]
    for name in OPTIMISERS:
        own = (cell for cell in read_cells("paper/optimisers-rate") if name in cell.setting)
        yield [
            f"FewRel, with {name}",
            _best_in_bold({cell.setting.split()[1]: cell.validation for cell in own}),
        ]


def _best_in_bold(scores: dict[str, float]) -> str:
    shown = {rate: f"{rate}: {100 * score:.1f}" for rate, score in scores.items()}
    best = max(scores, key=scores.__getitem__)
    return "; ".join((shown | {best: f"**{shown[best]}**"}).values())


def newsgroups() -> Rows:
    yield ["plain PN", *TOPIC_TESTS]
    for name, result in stored("newsgroups").items():
        yield [name, *(spread(list(test)) for test in zip(*result["accuracies"], strict=True))]
    yield ["the paper's", *(f"{each:.1f}" for each in PUBLISHED["paper/20news/proto"]["plain"])]


def best_topics() -> Rows:
    yield ["config", *TOPIC_TESTS]
    for data in TOPICS:
        published = PUBLISHED[f"paper/{data}/proto"]["everything"]
        yield [f"`{data}/best`", *beside(cells("best-topics", "", data), published)]
        yield ["without class names", *cells("best-topics", "without descriptions", data)]
