"""The commands' inputs and outputs, in each form."""

import io
import json
import sys

import numpy as np
import openpyxl
import pandas
import pyarrow.parquet
import pytest

from metacl import FewShotClassifier, Predictor
from metacl.errors import InputError, MetaclWarning
from tests import toys

MAIL = [("w1", "w2", "+"), ("w1 w3", "", "+"), ("", "w40 w41", "-"), ("w40", "w42", "-")]
COLUMNS = ["Subject", "Body", "label"]


@pytest.fixture
def mail(tmp_path):
    return toys.write_table(tmp_path / "mail.csv", MAIL, COLUMNS)


@pytest.fixture
def model(cli, mail, tmp_path, bert):
    joined = ["--text-column", "Subject", "--text-column", "Body"]
    settings = ["--encoder", bert, "--preset", "instant", "--device", "cpu"]
    assert cli("fit", mail, "-o", tmp_path / "model", *joined, *settings).code == 0
    return tmp_path / "model"


def test_a_model_remembers_its_text_columns(cli, model, mail, tmp_path):
    examples = Predictor.load(model).examples
    assert list(examples.texts) == ["w1\nw2", "w1 w3", "w40 w41", "w40\nw42"]
    assert tuple(examples.sources[1]) == ("mail.csv", 3, None)
    more = toys.write_table(tmp_path / "more.csv", [("w70", "w71", "other")], COLUMNS)
    assert cli("add", model, more).code == 0
    assert cli("share", model, "-o", tmp_path / "copy.zip").code == 0
    for place in (model, tmp_path / "copy.zip"):
        assert json.loads(cli("evaluate", place, mail, "--json").out)["accuracy"] == 1
    assert cli("report", model, "--data", mail).code == 0


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.jsonl", "out.xlsx", "out.parquet"])
def test_our_own_output_reads_back_as_it_was_meant(cli, model, mail, tmp_path, name):
    assert cli("predict", model, mail, "-o", tmp_path / name).code == 0
    result = cli("evaluate", model, tmp_path / name, "--label-column", "prediction", "--json")
    assert json.loads(result.out)["accuracy"] == 1
    cli("add", model, tmp_path / name)
    assert Predictor.load(model).classes == ["+", "-"]


def test_lines_from_standard_input_and_texts_from_options(cli, model, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"w1 w2\n\nw40 w41\n")))
    piped = cli("predict", model, "-", "-o", "-").out
    texts = ["--text", "w1 w2", "--text", "", "--text", "w40 w41"]
    assert piped == cli("predict", model, *texts).out
    cli("predict", model, *texts, "-o", tmp_path / "out.parquet")
    columns = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert columns["prediction"] == ["+", None, "-"]
    assert columns["confidence"][0] == float(piped.splitlines()[1].split(",")[2])
    assert "--text" in cli("predict", model).refusal()
    assert "--text" in cli("predict", model, "-", "--text", "w1").refusal()


def test_a_sheet_and_a_device_can_be_named(cli, model, tmp_path):
    book = openpyxl.Workbook()
    for sheet, text in [(book.active, "w1"), (book.create_sheet("Feb"), "w40")]:
        sheet.append(["text"])
        sheet.append([text])
    book.save(path := tmp_path / "book.xlsx")
    assert cli("predict", model, path, "--sheet", "Feb").out.splitlines()[1].startswith("w40,")
    assert "unknown device" in cli("predict", model, "--text", "w1", "--device", "gpu").refusal()


def test_a_new_label_that_resembles_a_class_is_named(cli, bert, tmp_path):
    classifier = FewShotClassifier(bert, preset="instant")
    classifier.fit(["w1", "w2"], ["track_delivery", "card  lost"]).save(tmp_path / "model")
    rows = [("w3", "Track_Delivery"), ("w4", "card lost")]
    result = cli("add", tmp_path / "model", toys.write_table(tmp_path / "new.csv", rows))
    assert "separate classes: 'track_delivery', 'Track_Delivery'\n" in result.err
    assert len(Predictor.load(tmp_path / "model").classes) == 3
    with pytest.warns(MetaclWarning, match="'a  b', 'a b'"):
        classifier.fit(["w1", "w2"], ["a b", "a  b"])


def test_texts_that_the_encoder_cannot_read_are_named(cli, bert, model):
    texts = [*toys.WORDS[:20], "👍", "👎 :"]
    with pytest.warns(MetaclWarning, match="no word or symbol of 2 text.*👍"):
        FewShotClassifier(bert, preset="instant").fit(texts, ["x", "y"] * 11)
    assert "no word or symbol of 1 text" in cli("predict", model, "--text", "👍").err
    assert not cli("predict", model, "--text", "w1 👍", "--text", ":").err


def test_python_leaves_out_and_refuses_what_the_commands_do(bert):
    texts, labels = ["w1", "w2", "w3", "w4", "w5"], ["x", "x", "y", "y", " "]
    with pytest.warns(MetaclWarning, match="left out 1 row"):
        FewShotClassifier(bert, preset="instant", adapt=False).fit(texts, labels)
    with pytest.warns(MetaclWarning, match="1 row.* no label, so they only adapt"):
        fitted = FewShotClassifier(bert, preset="instant").fit(texts, labels)
    assert list(fitted.classes_) == ["x", "y"]
    frame = pandas.DataFrame({"label": ["x"], "description": ["w1"]})
    for cause, call in [
        ("one label", lambda: fitted.add(["w1"], [np.array(["x", "y"])])),
        ("descriptions must map", lambda: fitted.add(["w1"], ["x"], "descriptions.csv")),
        ("descriptions must map", lambda: fitted.add(["w1"], ["x"], frame)),
        ("k must be", lambda: fitted.top_k(texts, -1)),
        ("count must be", lambda: fitted.explain(texts, -1)),
        ("threshold must be", lambda: fitted.predict(texts, "0.5")),
        ("device must be", lambda: FewShotClassifier(bert, device=0).fit(texts, labels)),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


def test_lists_of_0_and_1_keep_the_order_of_the_classes_from_fit_to_evaluate(cli, bert, tmp_path):
    rows = [("w1 w2", "[1, 0, 0]"), ("w20 w21", "[0, 1, 0]"), ("w40 w41", "[0, 0, 1]")]
    train, model = toys.write_table(tmp_path / "hot.csv", rows), tmp_path / "model"
    (tmp_path / "classes.txt").write_text("c\na\nb\n")
    options = "--multi-label", "--classes", tmp_path / "classes.txt", "--no-class-names"
    cli("fit", train, "-o", model, *options, "--encoder", bert, "--preset", "instant")
    assert list(Predictor.load(model).examples.labels) == [("c",), ("a",), ("b",)]
    assert json.loads(cli("evaluate", model, train, "--json").out)["accuracy"] == 1
