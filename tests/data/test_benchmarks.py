import json

import pytest

from metacl.data import load_benchmark
from metacl.training.build import build_splits
from metacl.training.config import load_config


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("fewrel", [56, 8, 16]),
        ("fewrel64", [64, 16]),
        ("fewrel80", [50, 10, 20]),
        ("20news", [14, 6]),
        ("dbpedia", [8, 6]),
    ],
)
def test_the_class_splits_have_the_published_sizes(real_data, name, classes):
    splits = load_benchmark(name, real_data)
    assert [len(part.classes) for part in splits.parts().values()] == classes
    if name in ("fewrel", "fewrel64"):
        official = json.loads((real_data / "fewrel/val_wiki.json").read_text())
        assert set(splits.test.classes) == set(official)


@pytest.mark.parametrize(
    ("name", "classes", "rows"),
    [("huff", 41, 10), ("fewrel", 64, 10), ("covid", 87, 3), ("amzn", 318, 3)],
)
def test_the_triplet_sets_draw_the_papers_rows(real_data, name, classes, rows):
    splits = build_splits(load_config(f"triplet/{name}-none").data, 0, real_data)
    assert splits.train.sizes.tolist() == [rows] * classes
    assert (splits.validation is None) == (name == "covid")


def test_the_demo_corpus_has_48_classes_of_15_distinct_texts():
    parts = load_benchmark("demo").parts().values()
    assert [size for part in parts for size in part.sizes] == [15] * 48
    assert len({text for part in parts for text in part.texts}) == 48 * 15
