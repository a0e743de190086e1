"""The data sets that metacl knows by name, with their class splits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from metacl.data.corpus import Corpus, Splits, draw_classes, split_classes
from metacl.data.datasets.dbpedia import load_dbpedia
from metacl.data.datasets.fewrel import load_fewrel, load_pubmed
from metacl.data.datasets.huffpost import load_huffpost
from metacl.data.datasets.newsgroups import load_newsgroups
from metacl.errors import InputError, unknown
from metacl.storage import read_json
from metacl.tables import ReadOptions, read_labelled

DEMO = Path(__file__).parents[1] / "demo.tsv"
# The MetaCLSLR paper does not publish its splits, so ours were drawn once with a seed, as were the
# validation relations of `fewrel`. Those of Bao et al. are from their repository.
_SPLITS = Path(__file__).with_name("splits.json")
_LOADERS: dict[str, Callable[[Path | None], Corpus]] = {
    "fewrel": load_fewrel,
    "fewrel64": load_fewrel,
    "fewrel80": load_fewrel,
    "20news": load_newsgroups,
    "20news-bao": partial(load_newsgroups, cleaned=False),
    "20news-bao-clean": load_newsgroups,
    "huffpost-bao": load_huffpost,
    "dbpedia": load_dbpedia,
}


def load_benchmark(name: str, data_dir: Path | None = None) -> Splits:
    """A data set, split by classes into the corpora `train`, `validation` (or None) and `test`.

    Args:
        name: as a config's `data.name`, such as `demo` or `fewrel`, except for the triplet sets.
        data_dir: where its files lie; by default $METACL_DATA, or they are downloaded.
    """
    if name == "demo":
        return draw_classes(Corpus(*read_labelled(DEMO, ReadOptions())), validation=6, test=12)
    if name == "fewrel-pubmed":
        wikipedia = load_benchmark("fewrel64", data_dir)
        return Splits(wikipedia.train, wikipedia.test, load_pubmed(data_dir))
    if name not in _LOADERS:
        raise unknown("data set", name, ["demo", "fewrel-pubmed", *_LOADERS])
    corpus = _LOADERS[name](data_dir)
    splits = read_json(_SPLITS)
    splits["fewrel64"] = splits["fewrel"] | {"validation": []}
    held_out = splits[name.removesuffix("-clean")]
    if missing := {*held_out["validation"], *held_out["test"]} - set(corpus.classes):
        raise InputError(f"the {name} files lack the class {min(missing)!r}")
    return split_classes(corpus, held_out["validation"], held_out["test"])
