import csv
import io
import json
from pathlib import Path

import pytest

from metacl import FewShotClassifier, load_config, meta_train
from metacl.prediction.streaming import answered_rows
from metacl.tables import Row, Table
from tests import toys

LABELS = ["NA", "None", "null", "007", "1.0"]
ROWS = [(f"w{10 * n} w{10 * n + k}", label) for n, label in enumerate(LABELS) for k in (1, 2)]


@pytest.fixture
def train(tmp_path):
    return toys.write_table(tmp_path / "train.csv", ROWS)


@pytest.fixture
def model(cli, train, tmp_path, bert):
    assert (
        cli("fit", train, "-o", tmp_path / "model", "--encoder", bert, "--no-class-names").code == 0
    )
    return tmp_path / "model"


def parse(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_labels_come_back_as_typed(cli, model, train):
    header, *rows = parse(cli("predict", model, train).out)
    assert header == ["text", "label", "prediction", "confidence"]
    assert [tuple(row[:3]) for row in rows] == [(text, label, label) for text, label in ROWS]
    result = json.loads(cli("evaluate", model, train, "--json").out)
    assert (result["accuracy"], result["macro_f1"]) == (1, 1)


def test_every_row_keeps_its_place_and_formulas_stay_text(cli, model, tmp_path):
    rows = [("1", "w0 w1", "x"), ("2", "", "x"), ("-3", "=w10 w11\rw10", "@x")]
    file = toys.write_table(tmp_path / "new.csv", rows, ["id", "Text", "prediction"])
    cli("predict", model, file, "-o", tmp_path / "out.csv", "--top-k", 2, "--explain", 1)
    header, first, empty, formula = parse((tmp_path / "out.csv").read_bytes().decode())
    assert header == [
        *("id", "Text", "input_prediction", "prediction", "confidence"),
        *("prediction_2", "confidence_2", "example", "example_label"),
    ]
    assert (first[3], *first[7:]) == ("NA", "w0 w1", "NA")
    assert float(first[4]) > float(first[6])
    assert empty == ["2", "", "x"] + [""] * 6
    assert formula[:3] == ["-3", "'=w10 w11\rw10", "'@x"]


def test_a_threshold_leaves_doubtful_predictions_empty(cli, model, tmp_path):
    file = toys.write_table(tmp_path / "new.csv", [["w0 w1"], ["w0 w10 w20 w30 w40"]], ["text"])
    _, sure, unsure = parse(cli("predict", model, file, "--threshold", 0.7).out)
    assert (sure[1], unsure[1]) == ("NA", "")
    assert float(unsure[2]) < 0.7


def test_predict_reads_no_further_than_it_has_written(model, monkeypatch):
    monkeypatch.setattr("metacl.prediction.predictor.TEXTS_AT_A_TIME", 4)
    source = (Row(number, [f"w{number % 80}"]) for number in range(1000))
    fitted = FewShotClassifier.load(model).predictor_
    output = answered_rows(fitted, Table(Path(), ["text"], lambda: source))
    assert [next(output)[0] for _ in range(7)] == ["text", "w0", "w1", "w2", "w3", "w4", "w5"]
    assert next(source).line == 8
    assert not fitted.embedder.encoder._seen


def test_a_fault_late_in_the_file_leaves_the_earlier_output_whole(cli, model, tmp_path):
    (tmp_path / "new.csv").write_text("id,text\n" + "1,w1\n" * 5000 + '2,"unclosed\n')
    (tmp_path / "out.csv").write_text("earlier")
    assert (
        "5002" in cli("predict", model, tmp_path / "new.csv", "-o", tmp_path / "out.csv").refusal()
    )
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_add_updates_a_model_and_keeps_the_users_files(cli, model, tmp_path):
    (model / "notes.txt").write_text("mine")
    more = toys.write_table(tmp_path / "more.csv", [("w70 w71", "new")])
    described = toys.write_table(tmp_path / "d.csv", [("new", "w72")], ["label", "description"])
    assert cli("add", model, more, "--descriptions", described).code == 0
    opened = FewShotClassifier.load(model)
    assert opened.predict(["w70 w72", "w0 w1"]).tolist() == ["new", "NA"]
    assert list(opened.predictor_.label_texts) == [("w72", ("new",))]
    assert (model / "notes.txt").read_text() == "mine"
    assert not list(tmp_path.glob("model.*"))


def test_a_model_with_numbers_for_labels_reads_them_from_files(cli, bert, tmp_path):
    FewShotClassifier(bert).fit(["w1", "w1 w2", "w9"], [0.0, 0.0, 1.0]).save(tmp_path / "model")
    file = toys.write_table(tmp_path / "more.csv", [("w1", "0"), ("w70", "7")])
    assert cli("add", tmp_path / "model", file).code == 0
    assert json.loads(cli("evaluate", tmp_path / "model", file, "--json").out)["accuracy"] == 1


def test_predict_reads_fewrels_format_too(cli, model, tmp_path):
    file = toys.write_fewrel(tmp_path / "own.json", [("w0 w1", "P1")])
    assert parse(cli("predict", model, file).out)[1][:3] == ["w0 w1", "P1", "NA"]


def test_control_characters_in_labels_do_not_reach_the_terminal(cli, model, tmp_path):
    file = toys.write_table(tmp_path / "test.csv", [("w1", "\x1b[2J[bold]")])
    result = cli("evaluate", model, file)
    assert "\x1b" not in result.out + result.err
    assert r"\x1b[2J[bold]" in result.out


def test_bad_input_is_one_line(cli, model, train, tmp_path):
    out = tmp_path / "other"
    assert "not an empty folder" in cli("fit", train, "-o", model).refusal()
    assert "'body'" in cli("fit", train, "-o", out, "--text-column", "body").refusal()
    assert "'best'" in cli("fit", train, "-o", out, "--preset", "bets").refusal()
    (empty := tmp_path / "empty").mkdir()
    assert "cannot load" in cli("fit", train, "-o", out, "--encoder", empty).refusal()
    assert "cannot create" in cli("fit", train, "-o", train / "model").refusal()
    assert "is not a model" in cli("predict", tmp_path, train).refusal()
    assert "it is the input" in cli("predict", model, train, "-o", train).refusal()
    assert "--top-k" in cli("predict", model, train, "--top-k", 0).refusal()
    assert "not an HTML page" in cli("report", model, "-o", train).refusal()
    assert not out.exists()


def test_a_model_of_relations_says_that_it_needs_entities(cli, bert, toy_config, tmp_path):
    file = toys.write_fewrel(tmp_path / "relations.json", toys.corpus(classes=16))
    encoder = {"kind": "transformer", "model": bert, "alike_markers": True}
    settings = {"steps": 2, "data.path": str(file), "encoder": encoder}
    run = meta_train(load_config(toy_config, settings), tmp_path / "run").folder
    model = tmp_path / "model"
    assert cli("fit", file, "--from", run, "--preset", "instant", "-o", model).code == 0
    assert "marked entities" not in cli("predict", model, file).err
    assert "marked entities" in cli("predict", model, tmp_path / "toy.csv").err
    assert "marked entities" in cli("export", model).refusal()


def test_a_glove_run_takes_no_prompt(cli, train, toy_config, tmp_path):
    run = meta_train(load_config(toy_config, {"steps": 2}), tmp_path / "run").folder
    result = cli("fit", train, "--from", run, "--prompt", "q: ", "-o", tmp_path / "model")
    assert "whose prompt cannot be set" in result.refusal()
