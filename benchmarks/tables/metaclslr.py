"""MetaCLSLR's tables from our studies, each figure with the paper's in brackets."""

from statistics import fmean

from benchmarks.tables.cells import PUBLISHED, Cell, Rows, cells, gains, read_cells, signed

HATT = "paper/fewrel/hatt"
FEWREL_TESTS = ["5-way 1-shot", "5-way 5-shot", "10-way 1-shot", "10-way 5-shot"]
OPTIMISERS = ["SGD", "Adam", "RMSProp", "Adadelta"]
# Table 2: the study and the config of each pair of data set and learner.
PAIRS = {
    "FewRel, PN-HATT": ("ablation", HATT),
    "FewRel, MLMAN": ("mlman", "paper/fewrel/mlman"),
    "FewRel, BERT": ("bert-relations", "paper/fewrel/bert"),
    "20 Newsgroups, PN": ("topics", "paper/20news/proto"),
    "20 Newsgroups, Proto-MAML": ("proto-maml", "paper/20news/maml"),
    "20 Newsgroups, BERT": ("bert-topics", "paper/20news/bert"),
    "DBpedia, PN": ("topics", "paper/dbpedia/proto"),
    "DBpedia, Proto-MAML": ("proto-maml", "paper/dbpedia/maml"),
    "DBpedia, BERT": ("bert-topics", "paper/dbpedia/bert"),
}


def beside(ours: list[Cell], published: list[float]) -> list[str]:
    return [cell.beside(figure) for cell, figure in zip(ours, published, strict=True)]


def five_way(setting: str) -> list[Cell]:
    return cells("ablation", setting)[:2]


def tuned(optimiser: str) -> list[Cell]:
    """For each number of shots, the rate that is best on validation."""
    tried = [c for c in read_cells("cpu/optimisers") if c.setting.split()[0] == optimiser]
    return [max((c for c in tried if c.shots == k), key=lambda c: c.validation) for k in (1, 5)]


def learners() -> Rows:
    tests = ["few ways: 1-shot", "5-shot", "many ways: 1-shot", "5-shot"]
    yield ["data and learner", "method", "seeds", *tests, "gain"]
    for name, (study, config) in PAIRS.items():
        plain, full = (cells(study, setting, config) for setting in ("plain", "everything"))
        published, seeds = PUBLISHED[config], len(plain[0].finished)
        claimed = fmean(published["everything"]) - fmean(published["plain"])
        gain = f"{signed(gains(full, plain))} ({claimed:+.1f})"
        yield [name, "plain", seeds, *beside(plain, published["plain"]), ""]
        yield ["", "MetaCLSLR", seeds, *beside(full, published["everything"]), gain]


def best_topics() -> Rows:
    yield ["config", "3-way 1-shot", "3-way 5-shot", "6-way 1-shot", "6-way 5-shot"]
    for data in ("20news", "dbpedia"):
        published = PUBLISHED[f"paper/{data}/proto"]["everything"]
        yield [f"`{data}/best`", *beside(cells("best-topics", "", data), published)]
        yield ["without class names", *cells("best-topics", "without descriptions", data)]
