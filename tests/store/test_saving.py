"""Saving and loading beside other processes, and after one was killed."""

import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from metacl import FewShotClassifier, InputError, Predictor
from metacl.outputs import ModelOutput
from metacl.prediction.embedders.distilled import TableEmbedder
from metacl.storage import atomic, scratch
from metacl.store import values_in
from tests import toys
from tests.store.forking import FORK, exit_code, forked


def start(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def files(folder):
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in paths if path != ".lock")


def test_two_add_commands_at_once_keep_both_classes(predictor, tmp_path):
    predictor.save(tmp_path / "model")
    tables = [toys.write_table(tmp_path / f"{new}.csv", [("w70 " + new, new)]) for new in "xy"]
    together = FORK.Barrier(2).wait
    with (
        forked(together, "add", tmp_path / "model", tables[0]) as one,
        forked(together, "add", tmp_path / "model", tables[1]) as other,
    ):
        assert (exit_code(one), exit_code(other)) == (0, 0)
    assert Predictor.load(tmp_path / "model").classes == [*predictor.classes, "x", "y"]


@pytest.mark.parametrize("place", ["model", "model.zip"])
def test_threads_that_edit_one_model_lose_nothing(predictor, tmp_path, place):
    def add(label):
        with FewShotClassifier.editing(tmp_path / place) as classifier:
            classifier.add([f"w70 {label}"], [label])

    predictor.save(tmp_path / place)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(add, "xyz"))
    assert Predictor.load(tmp_path / place).classes == [*predictor.classes, "x", "y", "z"]


def mirrored(predictor):
    """Every part differs, and the answers are the same. Any mix of the two swaps the labels."""
    embedder = TableEmbedder(predictor.embedder.reader, -predictor.embedder.table)
    head = replace(predictor.head, weights=-predictor.head.weights)
    return replace(predictor, embedder=embedder, head=head)


def test_a_load_during_saves_gives_the_old_model_or_the_new(tmp_path):
    one = toys.table_predictor()
    one.save(tmp_path / "model")
    (tmp_path / "both").write_bytes(pickle.dumps([mirrored(one), one]))
    code = (
        "import pickle, sys\n"
        "for model in pickle.load(open(sys.argv[1], 'rb')) * 30: model.save(sys.argv[2])"
    )
    signs = set()
    with start(code, tmp_path / "both", tmp_path / "model") as writer:
        while writer.poll() is None:
            loaded = Predictor.load(tmp_path / "model")
            assert loaded.predict(["w1", "w70"]) == ["low", "high"]
            signs.add(loaded.head.weights[0, 0])
    assert (writer.returncode, signs) == (0, {1, -1})


@pytest.mark.parametrize("place", ["new", "model", "model.zip"])
def test_a_killed_save_leaves_the_model_whole_and_the_next_save_cleans_up(tmp_path, place):
    old, work = toys.table_predictor(), tmp_path / "work"
    if place != "new":
        old.save(work / place)
    (tmp_path / "pickled").write_bytes(pickle.dumps(mirrored(old)))
    code = (
        "import pickle, sys, metacl.store.parts\n"
        "metacl.store.parts.save_arrays = lambda *_: (print(flush=True), sys.stdin.read())\n"
        "pickle.load(open(sys.argv[1], 'rb')).save(sys.argv[2])"
    )
    with start(code, tmp_path / "pickled", work / place) as writer:
        writer.stdout.readline()
        writer.kill()
        writer.wait()
    after_the_kill = files(work)
    if place != "new":
        assert Predictor.load(work / place).head.weights[0, 0] == 1
    old.save(work / place)
    old.save(tmp_path / "undisturbed" / place)
    tidy = [name for name in files(work) if name != "model/.lock"]
    assert tidy == files(tmp_path / "undisturbed") != after_the_kill


def test_a_draft_that_is_in_use_is_not_taken_for_abandoned(tmp_path):
    with scratch(tmp_path / "out") as busy:
        busy.write_text("in use")
        with atomic(tmp_path / "out") as draft:
            draft.write_text("done")
        assert busy.read_text() == "in use"
    assert files(tmp_path) == ["out"]


def test_adding_does_not_write_the_encoder_again(predictor, tmp_path):
    predictor.save(tmp_path / "model")
    (weights,) = (tmp_path / "model").rglob("encoder.safetensors")
    before = weights.stat()
    with FewShotClassifier.editing(tmp_path / "model") as classifier:
        classifier.add(["w70"], ["new"])
    assert (weights.stat().st_ino, weights.stat().st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )


def test_windows_rules_for_renaming_do_not_stop_a_save(tmp_path, monkeypatch):
    """There, nothing is renamed onto a folder, or onto a file that a reader has open."""
    real, refusals = Path.replace, [PermissionError("in use")] * 2

    def as_on_windows(draft, target):
        if target.is_dir():
            raise FileExistsError(target)
        if target.exists() and refusals:
            raise refusals.pop()
        return real(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    (tmp_path / "empty").mkdir()
    toys.table_predictor().save(tmp_path / "empty")
    toys.table_predictor("ab").save(tmp_path / "empty")
    assert (Predictor.load(tmp_path / "empty").classes, refusals) == (["a", "b"], [])


@pytest.mark.parametrize("place", ["shared", "shared.zip"])
def test_a_shared_model_holds_no_training_text(cli, predictor, tmp_path, place):
    predictor.save(tmp_path / "model")
    predictor.save(tmp_path / place)
    other = cli("share", tmp_path / "model", "-o", tmp_path / place)
    assert "with its training texts" in other.refusal()
    for _ in range(2):  # an earlier copy is replaced
        assert cli("share", tmp_path / "model", "-o", tmp_path / "out" / place).code == 0
    content = b"".join((tmp_path / "out" / name).read_bytes() for name in files(tmp_path / "out"))
    texts = predictor.examples.texts
    assert not any(text.encode() in content for text in texts)
    shared = Predictor.load(tmp_path / "out" / place)
    assert (shared.predict_proba(texts) == predictor.predict_proba(texts)).all()

    file = toys.write_table(tmp_path / "rows.csv", [("w1", "class0")])
    assert "training texts" in cli("add", tmp_path / "out" / place, file).refusal()
    assert (
        "training texts" in cli("predict", tmp_path / "out" / place, file, "--explain", 1).refusal()
    )
    assert "it is the input" in cli("share", tmp_path / "model", "-o", tmp_path / "model").refusal()


def test_a_folder_that_was_zipped_by_hand_opens(tmp_path):
    toys.table_predictor().save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "mine.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in files(tmp_path / "model"):
            archive.write(tmp_path / "model" / name, f"model/{name}")
    assert Predictor.load(tmp_path / "mine.zip").predict(["w1"]) == ["low"]


def test_a_wrong_zip_file_is_named_and_never_replaced(tmp_path, monkeypatch):
    predictor, path = toys.table_predictor(), tmp_path / "file.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("holiday.txt", "x" * 100)
    with pytest.raises(InputError, match=r"file\.zip is not a model"):
        Predictor.load(path)
    with pytest.raises(InputError, match="already exists"):
        predictor.save(path)
    path.unlink()
    predictor.save(path)
    monkeypatch.setattr("metacl.store.archive.MAX_UNPACKED_BYTES", 99)
    with pytest.raises(InputError, match="unpacks to more"):
        Predictor.load(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="whole zip file"):
        Predictor.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": {"head": "newer"}}, "unknown head, 'newer'.*upgrade"),
        ({"embedder": "os"}, "unknown embedder"),
        ({"parts": {"embedder": "../elsewhere"}}, "outside the model's folder"),
        (
            {"values": {"label_space": toys.table_predictor("abc").label_space.to_json()}},
            "does not match its classes",
        ),
    ],
)
def test_a_manifest_that_does_not_fit_is_named(tmp_path, change, message):
    toys.table_predictor().save(tmp_path / "model")
    manifest = tmp_path / "model/model.json"
    stored = json.loads(manifest.read_text())
    values = stored["values"] | change.get("values", {})
    manifest.write_text(json.dumps(stored | change | {"values": values}))
    with pytest.raises(InputError, match=message):
        Predictor.load(tmp_path / "model")


@pytest.mark.parametrize("place", ["export", "export.zip"])
def test_only_a_new_export_replaces_one_that_has_a_model_onnx(tmp_path, monkeypatch, place):
    monkeypatch.setattr(TableEmbedder, "kind", "onnx")
    toys.table_predictor().save(tmp_path / "export")
    (tmp_path / "export/model.onnx").touch()
    shutil.make_archive(tmp_path / "export", "zip", tmp_path, "export")
    with pytest.raises(InputError, match=r"model\.onnx would still give"):
        toys.table_predictor("ab").save(tmp_path / place)
    with pytest.raises(InputError, match=r"model\.onnx would still give"):
        ModelOutput(tmp_path / place, [], "copy", "onnx")
    assert values_in(tmp_path / place)["label_space"]["classes"] == ["low", "high"]
