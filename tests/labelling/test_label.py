"""The page's server, through real requests on loopback."""

import csv
import io
import os
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from metacl import FewShotClassifier, InputError, Predictor
from metacl.labelling.page.label_store import open_store
from metacl.labelling.text_pool import key_of
from tests import toys
from tests.conftest import optional
from tests.labelling.sittings import Tab, sitting
from tests.store.forking import forked

pytestmark = pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
# Three words of its class and one other, so that even a random encoder can tell the classes apart.
TRUTH = {f"w2{c} w3{c} w4{c} w{n}": f"class{c}" for c in range(3) for n in range(20)}
TEXTS = list(TRUTH)
A, B, C, D = TEXTS[::15]


@pytest.fixture
def file(tmp_path):
    return toys.write_table(tmp_path / "export.csv", enumerate(TEXTS), ["id", "text"])


@pytest.fixture
def opened(file, bert):
    with sitting(file, bert) as both:
        yield both


@pytest.fixture
def tab(opened):
    return Tab(opened[1])


@pytest.fixture
def other(opened):
    return Tab(opened[1], "second")


def counts(state):
    return {each["name"]: each["count"] for each in state["classes"]}


def test_a_sitting_shows_each_row_once_and_learns_the_classes(tab):
    state, shown, hits = tab.get(), [], []
    while row := state["row"]:
        shown.append(row)
        hits.append([each["name"] for each in row["ranking"][:1]] == [TRUTH[row["text"]]])
        state = tab.label(row["text"], TRUTH[row["text"]])
    assert sorted(row["text"] for row in shown) == sorted(TRUTH)
    assert [row["reason"] for row in shown[:8]] == ["typical", "typical", "typical", "random"] * 2
    assert sum(hits[30:]) > 24  # chance is 10
    deadline = time.monotonic() + 30
    while (state := tab.get())["tested"] < 60:
        assert time.monotonic() < deadline
    assert state["estimate"]["low"] > 0.6


def test_only_random_rows_on_request(tab):
    tab.http.headers["X-Only-Random"] = "true"
    assert tab.get()["row"]["text"] == min(TRUTH, key=key_of)


def test_undo_and_redo_take_back_each_kind_of_change(tab):
    tab.label(A, "x")
    changes = [
        lambda: tab.label(B, "y"),
        lambda: tab.label(C),
        lambda: tab.post("answer", key=key_of(D), labels=None),
        lambda: tab.edit("x", "z", "words"),
        lambda: tab.merge("y", "z"),
        lambda: tab.remove("z"),
    ]

    def everything():
        return tab.get()["classes"], tab.post("rows")

    history, results = [], []
    for change in changes:
        history.append(everything())
        state = change()
        results.append((counts(state), state["labelled"], state["none"], state["skipped"]))
    assert results[2:] == [
        ({"x": 1, "y": 1}, 3, 1, 1),
        ({"y": 1, "z": 1}, 3, 1, 1),
        ({"z": 2}, 3, 1, 1),
        ({}, 1, 1, 1),
    ]
    history.append(everything())
    for earlier in reversed(history[:-1]):
        state = tab.undo()
        assert everything() == earlier
    assert state["row"]["text"] == B
    for later in history[1:]:
        state = tab.redo()
        assert everything() == later
    assert state["redo"] is None


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("make-class", {"name": " \u200b"}, "needs a name"),
        ("make-class", {"name": "None of these"}, "fits no class"),
        ("make-class", {"name": " X"}, "already"),
        ("merge", {"name": "x", "into": "x"}, "another class"),
        ("answer", {"key": key_of(B), "labels": ["x", "y"], "new": ["y"]}, "Several labels"),
        ("answer", {"key": "unknown", "labels": []}, "not in the file"),
        ("train", {}, "two classes"),
        ("try", {"text": "w1"}, "Train a model first"),
    ],
)
def test_a_refused_change_changes_nothing(tab, path, body, message):
    tab.label(A, "x")
    seen = {"seen": tab.version("x")} if path == "merge" else {}
    assert message in tab.refusal(path, **body, **seen)
    assert (tab.labels(), counts(tab.get())) == ({A: ["x"]}, {"x": 1})


def test_two_tabs_get_different_rows_and_lose_nothing(tab, other):
    def work(own, name):
        texts = []
        for _ in range(20):
            texts.append(own.get()["row"]["text"])
            own.label(texts[-1], name)
        return dict.fromkeys(texts, (name,))

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(work, [tab, other], "xy")
    assert len(first | second) == 40
    assert {text: tuple(labels) for text, labels in tab.labels().items()} == first | second


def test_a_tab_overwrites_only_an_answer_that_it_has_seen(tab, other):
    text = other.get()["row"]["text"]
    tab.label(text, "x")
    body = {"key": key_of(text), "labels": ["y"], "new": ["y"]}
    assert "now is labelled “x”" in other.refusal("answer", 409, **body)
    row = other.get()["row"]
    assert (row["text"], row["labels"]) == (text, ["x"])
    assert "no class “z”" in other.refusal("answer", 409, key=key_of(B), labels=["z"])
    other.label(text, "y", seen=row["version"])
    assert "has changed since" in tab.refusal("undo", 409, seen=tab.get()["undo"]["id"])
    assert tab.labels() == {text: ["y"]}


def test_a_label_that_cannot_be_written_is_not_shown_as_saved(tab, file):
    with sqlite3.connect(file.with_name("model.labels.sqlite")) as database:
        database.execute(
            "CREATE TRIGGER full BEFORE INSERT ON classes BEGIN SELECT raise(ABORT, 'full'); END"
        )
    assert "Nothing was saved" in tab.refusal("answer", 500, key=key_of(A), labels=["x"], new=["x"])
    assert (tab.labels(), tab.get()["undo"]) == ({}, None)
    assert database.execute("SELECT * FROM answers").fetchall() == []
    database.close()


def test_search(tab):
    tab.label(A, "x")
    tab.label(B)
    words = " ".join(reversed(A.upper().split()))
    assert A in [row["text"] for row in tab.post("rows", words=words)["rows"]]
    assert tab.post("rows", words="%")["total"] == 0
    assert [row["text"] for row in tab.post("rows", which="class", label="x")["rows"]] == [A]
    assert [row["text"] for row in tab.post("rows", which="none")["rows"]] == [B]
    found = tab.post("rows", which="unlabelled", listed=[key_of(D), key_of(A)], count=8)
    assert (found["total"], len(found["rows"])) == (58, 8)
    assert found["rows"][0]["text"] == D


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Authorization": "Bearer wrong"},
        {"Authorization": b"Bearer \xe9"},
        {"Authorization": ""},
    ],
    ids=str,
)
def test_other_sites_can_neither_read_nor_post(opened, tab, headers):
    for path in (f"{opened[1]}/", "state", "download/labels.csv"):
        assert tab.http.get(path, headers=headers).status_code == 403
    body = {"key": key_of(A), "labels": []}
    assert tab.http.post("answer", json=body, headers=headers).status_code == 403
    assert tab.labels() == {}
    assert tab.http.post("answer", json=body, headers={"Origin": opened[1]}).status_code == 200


def test_the_page_opens_through_a_tunnel_from_another_port(tab):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    body = {"key": key_of(A), "labels": []}
    assert tab.http.post("answer", json=body, headers=headers).status_code == 200


def test_a_browser_without_the_token_is_told_what_to_do(opened, tab):
    found = tab.http.get(f"{opened[1]}/", headers={"Authorization": "", "Accept": "text/html"})
    assert found.status_code == 403
    assert "<p>Open the address" in found.text


def downloaded(tab, name):
    content = tab.http.get(f"download/{name}").raise_for_status().content
    if name.endswith(".csv"):
        return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    assert {cell.data_type for row in sheet for cell in row} <= {"s", "n"}  # no formulas
    return [[cell.value or "" for cell in row] for row in sheet]


def test_training_and_downloads(opened, tab, file):
    before = file.read_bytes()
    tab.post("several-labels", wanted=True)
    for text, labels in {A: ["=1+1"], B: ["y"], C: [], D: ["y", "=1+1"]}.items():
        tab.label(text, *labels)
    assert "Give each of them one" in tab.refusal("several-labels", wanted=False)
    assert downloaded(tab, "labels.xlsx") == [
        ["id", "text", "label"],
        ["0", A, "=1+1"],
        ["15", B, "y"],
        ["30", C, "none of these"],
        ["45", D, "=1+1;y"],
    ]
    assert downloaded(tab, "labels.csv")[1] == ["0", A, "'=1+1"]

    status = tab.train(opened[0])
    assert (status["changed_rows"], status["changed_classes"]) == (0, 0)
    loaded = FewShotClassifier.load(file.parent / "model")
    assert loaded.multi_label
    model = loaded.predictor_
    assert list(model.examples) == [(A, ("=1+1",)), (B, ("y",)), (C, ()), (D, ("=1+1", "y"))]
    assert tab.post("try", text=B)["ranking"][0]["name"] == "y"
    header, *rows = downloaded(tab, "predictions.xlsx")
    assert header == ["id", "text", "label", "prediction", "confidence"]
    assert [row[3] for row in rows] == [";".join(each) for each in model.predict(TEXTS)]
    assert [row[2] for row in rows[14:17]] == ["", "y", ""]
    assert tab.merge("y", "=1+1")["training"]["changed_rows"] == 2
    assert file.read_bytes() == before


def test_rows_of_no_class_train_a_model_that_can_answer_none(opened, tab, file):
    for text, labels in {A: ["x"], B: ["y"], C: []}.items():
        tab.label(text, *labels)
    tab.train(opened[0])
    assert Predictor.load(file.parent / "model").classes == ["x", "y", None]
    assert "none of these" in [each["name"] for each in tab.post("try", text=C)["ranking"]]


def test_labels_follow_their_texts_when_the_file_changes(file, bert):
    with sitting(file, bert) as (_, url):
        Tab(url).label(A, "x")
        Tab(url).label(B, "y")
    toys.write_table(file, [["w1", "new"], [f" {B.upper()}", "moved"]], ["text", "note"])
    with sitting(file, bert) as (_, url):
        tab = Tab(url, "later")
        assert tab.get()["row"]["text"] == "w1"
        assert downloaded(tab, "labels.csv")[1:] == [[A, "", "x"], [f" {B.upper()}", "moved", "y"]]
        assert tab.undo()["said"] == "Undone: Labelled y (a new class)"


def test_the_files_own_labels_are_taken_in_and_never_undo_a_correction(file, bert):
    toys.write_table(file, [[A, "x; y"], [B, "x"], [C, "None of these"], [D, ""]])
    with sitting(file, bert, {"z": "words"}, multi_label=True) as (_, url):
        tab = Tab(url)
        assert tab.labels() == {A: ["x", "y"], B: ["x"], C: []}
        tab.correct(B, "y")
        tab.edit("z", "zed")
    toys.write_table(file, [[A, "x; y"], [B, "x"], [C, "x"], [D, ""]])
    with sitting(file, bert, {"z": "words"}) as (_, url):
        assert Tab(url).labels() == {A: ["x", "y"], B: ["y"], C: ["x"]}
        assert Tab(url).counts() == {"x": 2, "y": 2, "zed": 0}


def test_a_file_may_repeat_its_columns_of_labels_and_of_ids(file, bert):
    rows = [["1", "7", A, "x", "y"], ["2", "8", B, "x", "y"]]
    toys.write_table(file, rows, ["id", "id", "text", "label", "label"])
    with sitting(file, bert) as (session, url):
        tab = Tab(url)
        tab.correct(B, "z")
        assert [row[3:] for row in downloaded(tab, "labels.csv")[1:]] == [["x;y", ""], ["z", ""]]
        tab.train(session)
    sources = Predictor.load(file.parent / "model").examples.sources
    assert [each.id for each in sources] == ["1", "2"]


def test_an_action_with_the_wrong_arguments_is_told_so(tab):
    assert "labels" in tab.refusal("answer", 422, key=key_of(A), labels="x")
    assert "seen" in tab.refusal("undo", 422)


def test_the_command_goes_on_after_a_kill(cli, file, bert):
    optional("uvicorn")
    arguments = ["label", file, "-o", file.parent / "model", "--encoder", bert]
    printed, output = os.pipe()
    with (
        forked(lambda: setattr(sys, "stdout", os.fdopen(output, "w")), *arguments),
        os.fdopen(printed) as lines,
    ):
        os.close(output)
        url, token = lines.readline().strip().split("/?token=")
        assert url.startswith("http://127.0.0.1:")
        assert "another `metacl label`" in cli(*arguments).refusal()
        Tab(url, token=token).label(A, "x")
    with sitting(file, bert) as (_, url):
        assert Tab(url).labels() == {A: ["x"]}


def test_bad_input_is_refused_before_anything_is_made(cli, file, tmp_path):
    optional("uvicorn")
    assert "it is the input" in cli("label", file, "-o", file).refusal()
    (taken := tmp_path / "notes.txt").write_text("kept")
    assert "not an empty folder" in cli("label", file, "-o", taken).refusal()
    assert "must be a folder" in cli("label", file, "-o", tmp_path / "m.zip").refusal()
    assert "no column" in cli("label", file, "-o", tmp_path / "m", "--text-column", "z").refusal()
    assert set(tmp_path.iterdir()) == {file, taken}


def test_a_damaged_file_of_labels_is_left_as_it_is(tmp_path):
    (path := tmp_path / "labels.sqlite").write_text("not a database" * 20)
    with pytest.raises(InputError, match="cannot read the labels"), open_store(path):
        pass
    assert path.read_text() == "not a database" * 20


def test_ids_in_the_label_column_do_not_become_classes(file, bert):
    toys.write_table(file, [[f"w1 {number}", f"T{number}"] for number in range(600)])
    with pytest.raises(InputError, match="look like ids"), sitting(file, bert):
        pass
    with open_store(file.with_name("model.labels.sqlite")) as store:
        assert store.classes == {}


def test_joined_labels_need_the_flag(file, bert):
    toys.write_table(file, [[A, "x;y"], [B, "x"]])
    with pytest.raises(InputError, match="--multi-label"), sitting(file, bert):
        pass
    with sitting(file, bert, multi_label=True) as (_, url):
        assert Tab(url).counts() == {"x": 2, "y": 1}


def test_a_tab_moves_on_when_its_row_is_gone(file, bert):
    FewShotClassifier(bert, steps=0).fit(["w1", A], ["x", "y"]).save(file.parent / "model")
    with sitting(file, bert) as (_, url):
        tab = Tab(url)
        tab.post("open", key=key_of("w1"))
        assert tab.remove("x")["row"]["text"] in TRUTH


def test_a_closed_tabs_row_is_freed(tab, other, monkeypatch):
    for each in (tab, other):
        each.http.headers["X-Only-Random"] = "true"
    first = tab.get()["row"]["text"]
    monkeypatch.setattr("metacl.labelling.page.session._SECONDS_RESERVED", 0)
    assert other.get()["row"]["text"] == first
