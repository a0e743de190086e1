import json
import zipfile

import pytest

from metacl import InputError
from metacl.data import load_benchmark
from metacl.training.builders.splits import build_splits
from metacl.training.config.loading import load_config
from tests import toys


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("fewrel", [56, 8, 16]),
        ("fewrel64", [64, 16]),
        ("fewrel80", [50, 10, 20]),
        ("20news", [14, 6]),
        ("20news-bao", [8, 5, 7]),
        ("20news-bao-clean", [8, 5, 7]),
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


def test_huffpost_is_split_by_class_number_from_the_archive_or_the_file(tmp_path):
    lines = "\n".join(json.dumps({"text": ["story", str(n)], "label": n}) for n in range(41))
    (tmp_path / "huffpost").mkdir()
    with zipfile.ZipFile(tmp_path / "huffpost/data.zip", "w") as archive:
        archive.writestr("__MACOSX/data/._huffpost.json", "other")
        archive.writestr("data/huffpost.json", lines)
    zipped = load_benchmark("huffpost-bao", tmp_path)
    (tmp_path / "huffpost/data.zip").unlink()
    (tmp_path / "huffpost/huffpost.json").write_text(lines)
    for splits in (zipped, load_benchmark("huffpost-bao", tmp_path)):
        classes = [part.classes for part in splits.parts().values()]
        assert classes == [[*range(20)], [*range(20, 25)], [*range(25, 41)]]
        assert splits.test[0] == ("story 25", 25)


def test_pubmed_is_the_test_of_a_run_on_wikipedia(real_data, tmp_path):
    (tmp_path / "fewrel").mkdir()
    for file in (real_data / "fewrel").iterdir():
        (tmp_path / "fewrel" / file.name).symlink_to(file)
    (pubmed := tmp_path / "fewrel/val_pubmed.json").unlink(missing_ok=True)
    toys.write_fewrel(pubmed, toys.corpus(classes=10))
    splits = load_benchmark("fewrel-pubmed", tmp_path)
    assert [len(part.classes) for part in splits.parts().values()] == [64, 16, 10]
    assert splits.test.has_spans and not splits.test.descriptions


def test_the_demo_corpus_has_48_classes_of_15_distinct_texts():
    parts = load_benchmark("demo").parts().values()
    assert [size for part in parts for size in part.sizes] == [15] * 48
    assert len({text for part in parts for text in part.texts}) == 48 * 15


def test_an_unknown_data_set_is_named():
    with pytest.raises(InputError, match="did you mean 'fewrel'"):
        load_benchmark("fewrl")
