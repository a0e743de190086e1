import csv
import io

import numpy as np
import pytest

from metacl import FewShotClassifier, InputError, encoders
from metacl.errors import MetaclWarning
from metacl.labelling import selection, suggest
from metacl.labelling.selection import typical_rows
from metacl.numerics import unit_length
from tests import toys

NOTHING = np.zeros((0, 16), dtype=np.float32)


def clusters(sizes, seed=0):
    """Shuffled points [N, 16] near the axes, and the axis of each."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return (np.eye(16)[groups] + 0.05 * rng.normal(size=(len(groups), 16))).astype("f4"), groups


@pytest.mark.parametrize("seed", range(3))
def test_the_picks_are_those_of_plain_greedy_facility_location(seed):
    rows, labelled = np.split(np.random.default_rng(seed).normal(size=(70, 4)), [65])
    points = np.concatenate([rows, labelled])
    points = unit_length(points - points.mean(0))
    likeness = np.maximum(points[:65] @ points.T, 0) ** 2
    taken = list(range(65, 70))
    for _ in range(6):
        taken.append(max(range(65), key=lambda row: likeness[:, [*taken, row]].max(1).sum()))
    assert typical_rows(rows, 6, labelled) == taken[5:]


def test_each_group_gets_a_row_before_any_gets_two():
    rows, groups = clusters([60, 40, 30, 20, 10])
    assert sorted(groups[typical_rows(rows, 5, NOTHING)]) == [0, 1, 2, 3, 4]


def test_groups_without_a_label_come_first():
    rows, groups = clusters([60, 40, 30, 20, 10])
    assert sorted(groups[typical_rows(rows, 2, np.eye(16, dtype="f4")[:3])]) == [3, 4]


def test_a_named_class_is_looked_for_once():
    rows, groups = clusters([60, 40, 6])
    name = np.eye(16, dtype="f4")[2:3]
    (first,) = typical_rows(rows, 1, NOTHING, name)
    assert groups[first] == 2
    left = np.delete(np.arange(len(rows)), first)
    assert groups[left[typical_rows(rows[left], 1, rows[[first]], name)]] != 2


@pytest.mark.parametrize("count", [0, 7, 25, 64, 100])
def test_a_large_choice_is_made_in_parts_without_repeats(monkeypatch, count):
    monkeypatch.setattr(selection, "ROWS_AT_A_TIME", 20)
    monkeypatch.setattr(selection, "_PICKS_AT_A_TIME", 5)
    chosen = typical_rows(clusters([30, 20, 14])[0], count, NOTHING, np.eye(16, dtype="f4")[:2])
    assert len(set(chosen)) == len(chosen) == min(count, 64)


def test_duplicates_empty_texts_and_labelled_ones_are_never_chosen(predictor):
    held = predictor.examples.texts[0]
    texts = ["w50 w51", "", " W50  w51", held.upper(), "w60", None, "w70"]
    with pytest.warns(MetaclWarning, match="only 2 distinct"):
        assert sorted(suggest(texts, 5, predictor, labelled=["w60 "])) == [0, 6]


def test_the_order_of_the_texts_does_not_matter(predictor):
    texts = toys.corpus(seed=1).texts
    forwards, backwards = ([t[i] for i in suggest(t, 8, predictor)] for t in (texts, texts[::-1]))
    assert forwards == backwards


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": -1}, "whole number"),
        ({"count": 1, "model": 3}, "fitted model"),
        ({"count": 1, "model": "m", "encoder": "e"}, "not both"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        suggest(["w1"], **arguments)


def rows_in(text):
    return list(csv.reader(io.StringIO(text)))


def test_chosen_rows_keep_their_columns_and_can_be_added_back(cli, tmp_path, predictor):
    rows = [[f"id{n}", text, "=1+1"] for n, text in enumerate(toys.corpus(seed=2).texts)]
    file = toys.write_table(tmp_path / "export.csv", rows, ["id", "text", "note"])
    predictor.save(model := tmp_path / "model")

    header, *first = rows_in(cli("suggest", file, "-n", 6, "--model", model).out)
    assert header == ["id", "text", "note", "label"]
    assert [row[1:] for row in first] == [[rows[int(r[0][2:])][1], "'=1+1", ""] for r in first]
    done = toys.write_table(tmp_path / "done.csv", [[*r[:3], "class0"] for r in first], header)
    assert cli("add", model, done).code == 0
    second = rows_in(cli("suggest", file, "-n", 114, "--model", model).out)[1:]
    assert sorted(row[0] for row in first + second) == sorted(row[0] for row in rows)


def test_rows_with_a_label_in_the_file_are_skipped(cli, tmp_path, bert):
    rows = [["w1", "a"], ["w2", ""], ["W1", ""], ["w3", " "]]
    file = toys.write_table(tmp_path / "half.csv", rows)
    result = cli("suggest", file, "-n", 3, "--encoder", bert)
    assert sorted(row[0] for row in rows_in(result.out)[1:]) == ["w2", "w3"]
    assert "only 2 distinct" in result.err

    toys.write_table(file, [["w1", "a"], ["w2", "b"]])
    result = cli("suggest", file, "-n", 2, "--encoder", bert)
    assert sorted(rows_in(result.out)[1:]) == [["w1", "a"], ["w2", "b"]]
    assert "as if none had" in result.err


@pytest.mark.parametrize("content", ["w77 w78\n", "label,description\nP1,w77 w78\n"])
def test_a_class_without_examples_gets_its_nearest_row(cli, tmp_path, bert, content, monkeypatch):
    monkeypatch.setattr("metacl.data.tasks.names_in_words", lambda names: {n: n for n in names})
    (classes := tmp_path / "classes.txt").write_text(content)
    (file := tmp_path / "lines.txt").write_text("\n".join([*toys.corpus().texts, "w77 w78"]))
    result = cli("suggest", file, "-n", 1, "--encoder", bert, "--classes", classes)
    assert rows_in(result.out) == [["text", "label"], ["w77 w78", ""]]


def test_the_input_is_never_the_output(cli, tmp_path):
    file = toys.write_table(tmp_path / "export.csv", [["w1"]], ["text"])
    assert "it is the input" in cli("suggest", file, "-n", 1, "-o", file).refusal()


def test_a_labelled_sheet_is_replaced_only_once_the_model_holds_it(cli, tmp_path, predictor):
    file = toys.write_table(tmp_path / "export.csv", [["w1"], ["w2"]], ["text"])
    sheet = toys.write_table(tmp_path / "round.csv", [["w1", "class0"]])
    predictor.save(model := tmp_path / "model")
    command = "suggest", file, "-n", 1, "--model", model, "-o", sheet
    assert "1 label(s) that would be lost" in cli(*command).refusal()
    cli("add", model, sheet)
    assert cli(*command).code == cli(*command).code == 0


def test_a_model_without_examples_gets_a_row_for_each_class(bert):
    model = FewShotClassifier(bert, classes={"P1": "w77 w78", "P2": "w70 w71"}).fit()
    texts = ["w77 w78", "w70 w71", *toys.corpus().texts]
    assert sorted(suggest(texts, 2, model)) == [0, 1]


def test_texts_in_another_language_get_an_encoder_that_reads_them(bert, monkeypatch):
    asked, toy = [], encoders.TransformerEncoder(bert)
    monkeypatch.setattr(encoders, "TransformerEncoder", lambda name: asked.append(name) or toy)
    with pytest.warns(MetaclWarning, match=r"not in English \(zh\)"):
        assert len(suggest(["我的包裹在哪里", "请给我退款"], 1)) == 1
    assert "multilingual" in asked[0]
