"""No command writes over what it reads, a model, or labels that exist nowhere else."""

import csv
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest

from metacl import InputError, Predictor
from metacl.labels import OneLabel, SeveralLabels
from metacl.outputs import FileOutput, LabelsElsewhere, ModelOutput, TableOutput
from metacl.tables import open_texts
from tests import toys
from tests.labelling.sittings import Tab, sitting
from tests.store.forking import FORK, exit_code, forked

POOL = [(f"w{number} w{number + 40}", f"id{number}") for number in range(8)]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for place in ("model", "model.zip", "other", "other.zip"):
        toys.table_predictor().save(folder / place)
    return folder


@pytest.fixture(autouse=True)
def work(models, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(models, tmp_path / "work"))
    Path("texts").mkdir()
    toys.write_table(Path("pool.csv"), POOL, ("text", "id"))
    toys.write_table(Path("train.csv"), [("w1", "low"), ("w70", "high")])
    Path("texts/one.txt").write_text("w1")
    Path("grid.yaml").write_text("configs: [demo]")
    Path("data").mkdir()
    shutil.copy("train.csv", "data/results.csv")
    Path("link").symlink_to("model")
    Path("same.csv").hardlink_to("pool.csv")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(cli, command, cause):
    before = everything()
    assert cause in cli(*command.split()).refusal()
    assert everything() == before


@pytest.mark.parametrize(
    "command", ["predict model.zip {} -o {}", "suggest {} -n 2 --model model.zip -o {}"]
)
@pytest.mark.parametrize(
    ("file", "output", "cause"),
    [
        ("pool.csv", "model.zip", "it is the input model.zip"),
        ("pool.csv", "same.csv", "it is the input pool.csv"),
        ("pool.csv", "other.zip", "it is a model"),
        ("pool.csv", "other/model.json", "inside the model"),
        ("pool.csv", "link/new/out.csv", "inside the model"),
        ("pool.csv", "other", "not a plain file"),
        ("pool.csv", "train.csv", "would be lost"),
        ("texts", "texts/one.txt", "inside the input texts"),
    ],
)
def test_a_table_goes_over_no_input_model_or_labels(cli, command, file, output, cause):
    assert_refused(cli, command.format(file, output), cause)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit train.csv -o other/inner", "inside the model"),
        ("fit train.csv -o other.zip", "already exists"),
        ("fit texts -o texts/model", "inside the input"),
        ("add model train.csv -o other", "already exists"),
        ("edit model --rename low=a -o model/new", "inside the input"),
        ("refit model -o link", "it is the input"),
        ("distil model pool.csv -o model", "it is the input"),
        ("distil model pool.csv -o texts", "already exists"),
        ("export model -o other/onnx", "inside the model"),
        ("share model -o model/copy.zip", "inside the input"),
        ("share model.zip -o train.csv", "is not a model"),
        ("label pool.csv -o other/inner --no-browser", "inside the model"),
        ("report model -o other/report.html", "inside the model"),
        ("report model -o train.csv", "not an HTML page"),
        ("meta-train demo -o model/run", "inside the model"),
        ("sweep grid.yaml -o model", "inside the model"),
        ("sweep grid.yaml -o data", "not a sweep's table"),
        ("make-start texts -o texts/start.safetensors", "inside the input"),
    ],
)
def test_every_command_follows_the_rule(cli, command, cause):
    assert_refused(cli, command, cause)


def test_the_file_behind_standard_input_is_an_input():
    with Path("pool.csv").open() as pool:
        command = [sys.executable, "-m", "metacl", "predict", "model", "-", "-o", "pool.csv"]
        result = subprocess.run(command, stdin=pool, capture_output=True, text=True)
    assert (result.returncode, "it is the input" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "sheet",
    [
        "text,id,label\nw0 w40,id0,low\nw1 w41,id1,high,and a cell too many\n",
        'text,id,label\nw0 w40,id0,low\n"w1 w41,id1,high\n',
        "text,id,category\nw0 w40,id0,low\n",
        "text,id,label,second opinion\nw0 w40,id0,,low\n",
        "message,label\nw0 w40,low\n",
        "text,id,label\nw1 w41,id1,high\n",  # this corrects a text that the model holds
        "w0 w40\tlow\n",
    ],
)
def test_a_filled_in_sheet_is_kept_in_any_form(sheet):
    Path("sheet.csv").write_text(sheet)
    elsewhere = LabelsElsewhere(open_texts("pool.csv"), examples=lambda: [("w1 w41", ("low",))])
    with pytest.raises(InputError, match="would be lost"):
        TableOutput(Path("sheet.csv"), [], elsewhere, None)


def test_a_sheet_is_replaced_once_its_labels_are_safe():
    Path("sheet.csv").write_text("text,id,category\nw0 w40,id0,\nW1  w41,id1,b; a\n")
    elsewhere = LabelsElsewhere(open_texts("pool.csv"), examples=lambda: [("w1 w41", ("a", "b"))])
    TableOutput(Path("sheet.csv"), [], elsewhere, None).write([["text"], ["new"]])
    assert Path("sheet.csv").read_text() == "text\nnew\n"


@pytest.mark.parametrize("row", ["w0,low,low", "w1,low,a"], ids=["a guess", "one label fewer"])
def test_a_label_is_not_safe_because_its_words_occur_elsewhere(row):
    Path("guessed.csv").write_text("text,guess\nw0,low\nw1,low\n")
    Path("sheet.csv").write_text(f"text,guess,label\n{row}\n")
    elsewhere = LabelsElsewhere(open_texts("guessed.csv"), lambda: [("w1", ("a", "b"))])
    with pytest.raises(InputError, match=r"1 label.* would be lost"):
        TableOutput(Path("sheet.csv"), [], elsewhere, None)


def test_labels_on_another_sheet_of_a_workbook_are_kept(cli):
    assert cli("suggest", "pool.csv", "-n", 2, "--model", "model", "-o", "sheet.xlsx").code == 0
    book = openpyxl.load_workbook("sheet.xlsx")
    book.create_sheet("done").append(["w1", "low"])
    book.save("sheet.xlsx")
    assert_refused(cli, "suggest pool.csv -n 2 --model model -o sheet.xlsx", "several sheets")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz", "out.xlsx", "out.parquet"])
def test_predictions_replace_earlier_ones_also_without_the_cache(cli, tmp_path, name):
    for file in ("train.csv", "pool.csv"):
        assert cli("predict", "model", file, "-o", name, "--top-k", 2, "--probabilities").code == 0
    shutil.rmtree(tmp_path / "cache")
    assert cli("predict", "model", "train.csv", "-o", name).code == 0
    shutil.rmtree(tmp_path / "cache")
    assert cli("predict", "model", "train.csv", "-o", name).code == 0


def test_predictions_that_someone_has_corrected_are_kept(cli, tmp_path):
    command = "predict model pool.csv -o out.csv"
    cli(*command.split())
    written = Path("out.csv").read_text()
    Path("out.csv").write_text(written.replace("low", "high", 1))
    assert_refused(cli, command, "edited after metacl wrote it")
    shutil.rmtree(tmp_path / "cache")
    assert_refused(cli, command, "its line 2 has another prediction")
    header, *rows = csv.reader(written.splitlines())
    toys.write_table(Path("out.csv"), [[*row, "high"] for row in rows], [*header, "checked"])
    assert_refused(cli, command, "8 label(s) that would be lost")
    toys.write_table(Path("out.csv"), [["high", *row] for row in rows], ["checked", *header])
    assert_refused(cli, command, "8 label(s) that would be lost")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.xlsx", "out.parquet"])
def test_a_newer_model_replaces_only_predictions_known_to_be_untouched(cli, tmp_path, name):
    command = f"predict model train.csv -o {name}"
    for space in (OneLabel((1.0, 2.5)), SeveralLabels(("a", "b"))):
        replace(toys.table_predictor(), label_space=space).save("model")
        assert cli(*command.split()).code == 0
        shutil.rmtree(tmp_path / "cache")
        assert cli(*command.split()).code == 0
    toys.table_predictor().save("model")
    shutil.rmtree(tmp_path / "cache")
    assert_refused(cli, command, "has another prediction than today's")


def test_a_sheet_that_is_filled_in_during_the_command_is_kept():
    output = TableOutput(Path("sheet.csv"), [], LabelsElsewhere(open_texts("pool.csv")), None)
    shutil.copy("train.csv", "sheet.csv")
    with pytest.raises(InputError, match=r"2 label.* its work is in sheet-2\.csv"):
        output.write([["text"], ["new"]])
    assert Path("sheet.csv").read_bytes() == Path("train.csv").read_bytes()
    assert Path("sheet-2.csv").read_text() == "text\nnew\n"


def test_a_file_in_its_usual_place_may_lie_inside_the_model():
    usual = Path("model/report.html")
    for content in ("first", "second"):
        output = FileOutput(Path("link/report.html"), ["model"], "a page", lambda _: True, usual)
        with output.writing() as draft:
            draft.write_text(content)
    assert usual.read_text() == "second"


@pytest.mark.parametrize(("name", "kept"), [("new", "new-2"), ("new.zip", "new-2.zip")])
def test_a_model_that_appears_during_the_save_stays(monkeypatch, name, kept):
    output, saved = ModelOutput(name, []), toys.table_predictor("ab").as_saved()
    write = saved.embedder.save

    def write_after_another_command(folder):
        if not Path(name).exists():
            toys.table_predictor("xy").save(name)
        write(folder)

    monkeypatch.setattr(saved.embedder, "save", write_after_another_command)
    with pytest.raises(InputError, match=f"already exists.* its work is in {kept}"):
        output.save(saved)
    assert [Predictor.load(place).classes for place in (name, kept)] == [["x", "y"], ["a", "b"]]


def test_of_two_commands_with_one_new_output_the_later_says_where_its_work_is(cli, predictor):
    predictor.save("fitted")
    meeting, save = FORK.Barrier(2, timeout=120), ModelOutput.save

    def wait_for_the_other_before_saving():
        sys.stderr = Path("errors").open("w", buffering=1)  # noqa: SIM115
        ModelOutput.save = lambda *given: (meeting.wait(), meeting.wait(), save(*given))

    command = "edit", "fitted", "-o", "new", "--rename"
    with forked(wait_for_the_other_before_saving, *command, "class0=later") as later:
        meeting.wait()
        assert cli(*command, "class0=earlier").code == 0
        meeting.wait()
        assert exit_code(later) == 2
    assert Path("errors").read_text().endswith("is in new-2\n")
    assert "earlier" in Predictor.load("new").classes
    assert "later" in Predictor.load("new-2").classes


def test_a_model_that_appears_before_a_run_is_created_stays(cli, toy_config, monkeypatch):
    def another_command_saves(*_, **__):
        toys.table_predictor().save("run")

    monkeypatch.setattr("metacl.training.runs.creating.save_checkpoint", another_command_saves)
    assert "run already exists" in cli("meta-train", toy_config, "-o", "run").refusal()
    assert Predictor.load("run").classes == ["low", "high"]
    assert not Path("run/run.json").exists()


def test_a_table_that_appears_during_a_sweep_stays(cli, toy_config, monkeypatch):
    def someone_saves_labels(*_):
        Path("swept").mkdir()
        shutil.copy("train.csv", "swept/results.csv")
        return []

    monkeypatch.setattr("metacl.training.sweep.in_processes", someone_saves_labels)
    Path("grid.yaml").write_text(f"configs: [{toy_config}]")
    result = cli("sweep", "grid.yaml", "-o", "swept")
    assert (result.code, "its work is in swept/results-2.csv" in result.err) == (2, True)
    assert Path("swept/results.csv").read_bytes() == Path("train.csv").read_bytes()


@pytest.mark.parametrize(("copied", "cause"), [("other", "meanwhile"), ("data", "already exists")])
def test_what_appears_in_the_pages_folder_during_training_stays(bert, monkeypatch, copied, cause):
    def another_program_writes(*_):
        shutil.copytree(copied, "page/model", dirs_exist_ok=True)
        there.update({path: path.read_bytes() for path in Path("page/model").rglob("*.*")})

    there = {}
    monkeypatch.setattr(
        "metacl.labelling.page.page_model.PageModel._observe", another_program_writes
    )
    Path("page").mkdir()
    file = toys.write_table(Path("page/rows.csv"), POOL, ("text", "id"))
    with sitting(file, bert) as (session, url):
        tab = Tab(url)
        for number, (text, _) in enumerate(POOL):
            tab.label(text, "xy"[number % 2])
        tab.post("train")
        session.model.wait()
        assert cause in session.model.failure
        assert len(tab.labels()) == len(POOL)
    assert there
    assert there == {path: path.read_bytes() for path in there}
