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
# The two readings of the method, for a learner that has inner steps.
READINGS = ("outer rates", "inner rates")

# Each setting's tests, in the order of its study.
Runs = dict[str, list[Cell]]


def runs_of(*studies: str) -> Runs:
    runs = defaultdict(list)
    for study in studies:
        for cell in read_cells(f"paper/{study}"):
            runs[cell.setting].append(cell)
    return dict(runs)


def fewrel_runs() -> Runs:
    return runs_of("ablation", "controls", "rate-controls", "optimisers", "curricula")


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
    yield ["", "method", *TOPIC_TESTS]
    for data, name in TOPICS.items():
        yield from _topic_rows(f"PN, {name}", runs_of(data), PUBLISHED[f"paper/{data}/proto"])
    for data, name in TOPICS.items():
        figures = PUBLISHED[f"paper/{data}/maml"]
        published = figures | dict.fromkeys(READINGS, figures["everything"])
        yield from _topic_rows(f"MAML, {name}", runs_of(f"{data}-maml"), published)


def _topic_rows(title: str, runs: Runs, published: dict[str, list[float]]) -> Rows:
    for number, (setting, tests) in enumerate(runs.items()):
        shown = beside(tests, published[setting]) if setting in published else tests
        yield ["" if number else title, setting, *shown]


def baseline_rates() -> Rows:
    yield ["baseline", "validation accuracy at each rate"]
    for data, name in ({"fewrel": "FewRel"} | TOPICS).items():
        yield [f"PN, {name}", _best_in_bold(read_cells(f"paper/{data}-rate"))]
    for name in OPTIMISERS:
        own = [cell for cell in read_cells("paper/optimisers-rate") if name in cell.setting]
        yield [f"PN, FewRel, with {name}", _best_in_bold(own, name)]
    for data, name in TOPICS.items():
        inner = [cell for cell in read_cells("paper/maml-inner-rate") if data in cell.config]
        yield [f"MAML, {name}, inner", _best_in_bold(inner)]
        yield [f"MAML, {name}, outer", _best_in_bold(read_cells(f"paper/{data}-maml-rate"))]


def _best_in_bold(tried: list[Cell], optimiser: str = "") -> str:
    scores = {cell.setting.removeprefix(f"{optimiser} "): cell.validation for cell in tried}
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
        yield [f"`{data}/best`", *cells("best-topics", "", data)]
        unnamed = cells("best-topics", "without descriptions", data)
        yield ["without class names", *beside(unnamed, published)]
