import csv
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

from metacl import InputError, Predictor
from metacl.labelling import discover, new_topics
from metacl.labelling.groups import discovery
from metacl.labelling.groups.clustering import cluster_centres, silhouette
from metacl.labelling.groups.naming import names_of
from metacl.labelling.page import proposals
from metacl.labelling.page.label_store import Answer
from metacl.numerics import unit_length
from metacl.prediction import Examples
from metacl.prediction.embedders.distilled import TableEmbedder
from metacl.prediction.heads import LinearHead
from metacl.traffic import calibrate
from tests import toys

KNOWN = 3


def topic_texts(sizes, seed=0):
    """Distinct texts and their topics. Topic n has the word w(20 + n), among common words."""
    rng, texts = np.random.default_rng(seed), {}
    for topic, size in enumerate(sizes):
        wanted = len(texts) + size
        while len(texts) < wanted:
            texts[" ".join([f"w{20 + topic}", *rng.choice(toys.WORDS[:20], 4)])] = topic
    return list(texts), np.array(list(texts.values()))


@pytest.fixture(scope="module")
def model():
    """It knows the first three topics, by five examples each."""
    toy = toys.table_predictor("abc")
    table = np.random.default_rng(0).normal(size=(81, 64))
    table[:20] *= 0.25
    embedder = TableEmbedder(toy.embedder.reader, table)
    texts, topics = topic_texts([5] * KNOWN, seed=1)
    examples = Examples.of(texts, [("abc"[at],) for at in topics], embedder.embed(texts).vectors)
    means = unit_length(examples.embeddings.reshape(KNOWN, 5, -1).sum(1))
    head = LinearHead(means.T, np.zeros(KNOWN))
    return replace(toy, embedder=embedder, head=head, examples=examples, class_means=means)


@pytest.fixture
def stock(model, monkeypatch):
    monkeypatch.setattr(discovery, "stock_embedder", lambda *_: model.embedder)


def test_the_silhouette_is_that_of_scikit_learn():
    rows = unit_length(np.random.default_rng(0).normal(size=(41, 5)))
    clusters = np.append(np.arange(40) % 4, 4)
    expected = silhouette_score(rows, clusters, metric="cosine")
    assert silhouette(rows, clusters) == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [[20, 20], [8] * 5, [150, 40, 15, 15], [20] * 12])
def test_the_number_of_groups_is_found(stock, sizes):
    texts, topics = topic_texts(sizes)
    groups = discover(texts)
    assert [group.size for group in groups] == sizes
    for name, rows in groups:
        (topic,) = set(topics[rows])
        assert f"w{20 + topic}" in name.split()


def test_rows_past_the_sample_join_its_groups(stock, model, monkeypatch):
    monkeypatch.setattr(discovery, "SAMPLE_SIZE", 90)
    monkeypatch.setattr(discovery, "TEXTS_AT_A_TIME", 70)
    texts, topics = topic_texts([120, 100, 80])
    asked, found = [], np.full(len(texts), -1)
    embed = model.embedder.embed
    monkeypatch.setattr(model.embedder, "embed", lambda t: asked.append(len(t)) or embed(t))
    for number, group in enumerate(discover(texts)):
        found[group.rows] = number
    assert adjusted_rand_score(topics, found) == 1
    assert asked == [90, 70, 70, 70]


def test_order_copies_and_empty_texts_change_no_group(stock):
    texts = topic_texts([30, 25, 20])[0]
    texts.append(odd := "w20 w60")
    clean = [(name, [texts[row] for row in rows]) for name, rows in discover(texts)]
    assert clean[0][1][-1] == odd

    messy = ["", *texts[::-1], " ", *[texts[60]] * 50]
    groups = discover(messy)
    assert [group.size for group in groups] == [70, 31, 25]
    found = [(name, list(dict.fromkeys(messy[row] for row in rows))) for name, rows in groups]
    assert sorted(found) == sorted(clean)


@pytest.mark.parametrize(("count", "sizes"), [(0, []), (2, []), (3, [3]), (11, [11])])
def test_few_texts(stock, count, sizes):
    assert [group.size for group in discover(["", *topic_texts([count])[0]])] == sizes


def test_rows_that_are_all_alike_are_one_cluster():
    assert len(cluster_centres(np.zeros((40, 4), np.float32))) == 1


@pytest.mark.parametrize(
    "dropped", [{}, {"examples": None}, {"examples": None, "class_means": None}]
)
def test_a_model_leaves_the_groups_that_its_classes_do_not_cover(model, dropped):
    texts, topics = topic_texts([40, 40, 40, 15, 25])
    groups = discover(texts, replace(model, **dropped))
    assert sorted(topics[rows].tolist() for _, rows in groups) == [[3] * 15, [4] * 25]


def test_the_group_furthest_from_every_class_comes_first(model):
    texts = topic_texts([30, 30, 30, 15])[0]
    half_known = [f"{text} w30" for text in topic_texts([40], seed=2)[0]]
    assert [group.size for group in discover(texts + half_known, model)] == [15, 40]


def test_a_file_of_known_classes_has_nothing_new(model):
    assert discover(topic_texts([100, 30, 15])[0], model) == []


def test_a_new_topic_comes_before_the_parts_of_a_class_that_fills_the_file(model):
    texts, topics = topic_texts([200, 0, 0, 10])
    assert topics[discover(texts, model)[0].rows].tolist() == [3] * 10


@pytest.mark.filterwarnings("ignore:left out")
def test_drift_names_a_new_topic_and_not_one_that_was_always_there(
    cli, model, tmp_path, monkeypatch
):
    texts, topics = topic_texts([60, 60, 60, 30], seed=4)
    calibrate(model, texts, np.array([*"abcd"])[topics], precision=0).save(tmp_path / "model")
    texts, topics = topic_texts([60, 60, 60, 30, 40], seed=5)
    texts += [texts[-1]] * 50
    calibrated = Predictor.load(tmp_path / "model")
    assert {group.name for group in discover(texts, calibrated)} == {"w23", "w24"}
    (topic,) = new_topics(calibrated, texts)
    assert (topic.name, topic.share) == ("w24", 0.3)
    assert all(text.startswith("w24") for text in topic.typical)

    file = toys.write_table(tmp_path / "week.csv", [[text] for text in texts], ["text"])
    command = "drift", tmp_path / "model", file
    assert f" 30.0%  w24: {topic.typical[0]}\n" in cli(*command).out
    assert json.loads(cli(*command, "--json").out)["topics"] == [topic._asdict()]
    monkeypatch.setitem(sys.modules, "metacl.labelling.groups.clustering", None)
    without_scipy = cli(*command)
    assert "has drifted" in without_scipy.out
    assert "not installed" in without_scipy.err


def test_a_model_and_an_encoder_are_refused(model):
    with pytest.raises(InputError, match="not both"):
        discover(["a"], model, encoder="other")


def test_the_page_stops_proposing_a_group_once_a_class_covers_it(model, monkeypatch):
    monkeypatch.setattr(proposals, "SAMPLE_SIZE", 90)
    texts = topic_texts([40, 30, 20])[0] + topic_texts([90], seed=3)[0]
    found = proposals.Proposals(dict(enumerate(texts)), lambda t: model.embedder.embed(t).vectors)
    assert [group.size for group in found.not_covered_by([])] == [80, 60, 40]
    labels = [("a",)] * 5 + [()] * 5 + [("c",)] * 5
    answers = map(Answer, topic_texts([5, 5, 5], seed=1)[0], labels, range(15))
    assert [group.name for group in found.not_covered_by(list(answers))] == ["w21"]


def test_names_are_the_words_that_set_a_group_apart():
    groups = [
        ["I lost my card, cards!", "my LOST card 12", "Lost card, my cards 12"],
        ["मेरा पैसा वापस, my", "पैसा वापस दो my", "my पैसा वापस"],
        ["我的卡丢了", "卡不见了"],
        ["我的卡丢了", "找不到卡"],
    ]
    assert names_of(groups)[0] == "lost my card"
    assert names_of(groups[:2]) == ["lost card", "पैसा वापस"]
    assert names_of([groups[2], ["你好", "您好"]]) == ["我的卡丢了", "你好"]
    assert names_of(groups[2:]) == ["我的卡丢了", "我的卡丢了 (2)"]


def test_the_command_writes_every_row_and_prints_the_groups(cli, model, tmp_path):
    model.save(tmp_path / "model")
    texts = topic_texts([30, 30, 30])[0]
    new = [f"w23 w23 {word}\x1b" for word in toys.WORDS[:20]]
    rows = [(text, "mine") for text in [*texts, "", *new]]
    file = toys.write_table(tmp_path / "rows.csv", rows, ["text", "group"])
    command = "discover", file, "--model", tmp_path / "model", "-o", tmp_path / "groups.csv"
    printed = cli(*command).out

    with (tmp_path / "groups.csv").open(newline="") as written:
        header, *cells = csv.reader(written)
    assert header == ["text", "input_group", "group", "group_name"]
    assert [tuple(row[:2]) for row in cells] == rows
    assert [row[2:] for row in cells] == [["", ""]] * 91 + [["1", "w23"]] * 20
    lines = printed.splitlines()
    assert lines[0] == "1. w23 (20 rows)"
    assert all(line.endswith("\\x1b") for line in lines[1:4])
    assert lines[4:] == ["1 group(s) that the model's classes do not cover, with 20 of 111 rows"]

    assert cli(*command).out == printed
    assert "group_name" in (shown := cli(*command[:-1], "-")).out
    assert printed in shown.err
    edited = (tmp_path / "groups.csv").read_text().replace(",w23\n", ",refunds\n")
    (tmp_path / "groups.csv").write_text(edited)
    assert "labels that would be lost" in cli(*command).err
    assert (tmp_path / "groups.csv").read_text() == edited
