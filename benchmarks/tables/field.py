"""Our learners beside published figures, on FewRel and 20 Newsgroups."""

import numpy as np

from benchmarks.common import stored
from benchmarks.pairs import TESTS
from benchmarks.tables.cells import PUBLISHED, Rows, cells_in, read_cells, signed
from benchmarks.tables.metaclslr import FEWREL_TESTS
from benchmarks.tables.results import spread


def fewrel() -> Rows:
    yield ["", *FEWREL_TESTS]
    for setting, peer in {"": "SimpleFSRE", "without descriptions": "BERT-PAIR"}.items():
        yield [f"`fewrel/best` {setting}".strip(), *cells_in("cpu/best-relations", setting)]
        yield [f"{peer}, published", *PUBLISHED["fewrel"][peer], "", ""]


def glove() -> Rows:
    yield ["", *FEWREL_TESTS]
    yield ["`fewrel/proto`", *cells_in("proto", "")]


def none() -> Rows:
    yield ['share of "none"', "5-way 1-shot", "5-way 5-shot"]
    for share in (0, 15, 50):
        yield [f"{share}%", *cells_in("none", f"with {share}% none" if share else "")]
    yield ["50%: BERT-PAIR, published", *PUBLISHED["none"]["BERT-PAIR"]]


def pairs() -> Rows:
    yield ["5 ways", *(f'{shots}-shot, {rate:.0%} "none"' for shots, rate in TESTS)]
    # Each is [tests, seeds, episodes].
    alone, together = (
        np.stack([result[name] for result in stored("pairs").values()], 1)
        for name in ("alone", "together")
    )
    yield ["each text alone", *map(spread, alone.mean(2).tolist())]
    yield ["`pair`", *map(spread, together.mean(2).tolist())]
    yield ["its gain", *(signed(test.ravel().tolist()) for test in together - alone)]


def newsgroups() -> Rows:
    yield ["", "5-way 1-shot", "5-way 5-shot"]
    for setting in dict.fromkeys(cell.setting for cell in read_cells("bao-20news")):
        yield [setting, *cells_in("bao-20news", setting)]
    for paper, figures in PUBLISHED["20news-bao"].items():
        yield [f"{paper}, published", *figures]
