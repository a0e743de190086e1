"""What a command leaves behind when it is stopped or cannot write, and what it says."""

import errno
import gc
import json
import os
import resource
import signal
import time
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from metacl import InputError, Predictor
from metacl.store import SavedModel, load_model, parts, save_model
from tests import toys
from tests.store.forking import FORK, exit_code, forked


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The temporary folder, for this process and its children."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture
def zipped(tmp_path, predictor):
    """A zipped model that opens at once, with training texts."""
    saved = replace(toys.table_predictor().as_saved(), rows=predictor.as_saved().rows)
    save_model(saved, tmp_path / "model.zip")
    return tmp_path / "model.zip"


def stopped_while_saving(stop, *arguments):
    """Run a command, and send it the signal once it has begun to write a model."""
    has_begun = FORK.Event()

    def wait_in_the_save():
        # A command leaves an ignored signal alone, and the tests may be running under nohup.
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        parts.save_arrays = lambda *_: (has_begun.set(), time.sleep(120))

    with forked(wait_in_the_save, *arguments) as process:
        assert has_begun.wait(120)
        os.kill(process.pid, stop)
        return exit_code(process)


@pytest.mark.parametrize(("stop", "name"), [(signal.SIGTERM, "copy"), (signal.SIGHUP, "copy.zip")])
def test_a_signal_leaves_no_draft_and_no_unpacked_model(zipped, tmp_path, temporary, stop, name):
    assert stopped_while_saving(stop, "share", zipped, "-o", tmp_path / "out" / name) == -stop
    assert [*temporary.iterdir(), *(tmp_path / "out").iterdir()] == []


def test_sigterm_during_a_first_fit_leaves_no_draft(bert, tmp_path, temporary):
    train = toys.write_table(tmp_path / "train.csv", toys.corpus(classes=2, per_class=2))
    options = "--encoder", bert, "--preset", "instant", "-o", tmp_path / "out/model"
    assert stopped_while_saving(signal.SIGTERM, "fit", train, *options) == -signal.SIGTERM
    assert [*temporary.glob(".metacl.*"), *(tmp_path / "out").iterdir()] == []


def test_a_kill_leaves_no_texts_and_the_next_load_removes_the_rest(zipped, tmp_path, temporary):
    stopped_while_saving(signal.SIGKILL, "share", zipped, "-o", tmp_path / "copy")
    (unpacked,) = temporary.glob("*.part")
    assert unpacked.stat().st_mode & 0o077 == 0
    assert not list(unpacked.rglob("rows.json"))
    assert len(Predictor.load(zipped).examples) == 20
    gc.collect()
    assert list(temporary.iterdir()) == []


def test_an_embedder_closes_its_files_before_they_are_removed(zipped, temporary):
    """Windows removes no file that is open."""
    were_there = []

    class Session:
        def __del__(self):
            were_there.append(any(temporary.rglob("table.safetensors")))

    class Embedder:
        def __init__(self, kind, folder):
            self.session = Session()

    load_model(zipped, Embedder)
    assert (were_there, list(temporary.iterdir())) == ([True], [])


@pytest.mark.parametrize("name", ["model", "model.zip"])
def test_scratch_paths_are_at_most_fifty_characters_longer(pair, tmp_path, monkeypatch, name):
    """Windows allows a path 260 characters."""
    place, opened = tmp_path / f"{'m' * 65}{name}", []
    real = Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or real(p, *a, **k))
    for _ in ("new", "over the earlier one"):
        replace(pair, embedder=type(pair.embedder)(pair.embedder.encoder)).save(place)
    longest_final = place / f"embedder-{'0' * 16}/encoder/0/tokenizer.json"
    assert max(len(str(path)) for path in opened) <= len(str(longest_final)) + 50


@pytest.fixture
def fill_the_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    def while_full(action):
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            with pytest.raises(OSError, match="too large") as failure:
                action()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        return failure.value

    yield while_full
    signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["new", "earlier", "new.zip", "earlier.zip"])
def test_a_failed_save_names_the_cause_and_the_place(tmp_path, fill_the_disk, name):
    toys.table_predictor().save(earlier := tmp_path / name.replace("new", "earlier"))
    error = fill_the_disk(lambda: toys.table_predictor("ab").save(tmp_path / name))
    assert str(error).startswith(f"cannot write {tmp_path / name}")
    assert ".part" not in str(error)
    assert Predictor.load(earlier).classes == ["low", "high"]
    assert not list(tmp_path.glob("**/.metacl.*"))


def test_a_full_temporary_folder_is_not_blamed_on_the_zip_file(zipped, temporary, fill_the_disk):
    error = fill_the_disk(lambda: Predictor.load(zipped))
    assert error.errno == errno.EFBIG
    assert f"a copy of {zipped} in the temporary folder {temporary}" in str(error)
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "manifest", "message"),
    [
        ("zeros", None, "is not a model"),
        ("zeros", {"format": "another program's"}, "is not a model"),
        ("model.json", None, "20 times its own size"),
        (f"head-{'0' * 16}/zeros", {"metacl_version": "1"}, "20 times its own size"),
    ],
)
def test_a_zip_file_is_checked_before_it_is_unpacked(
    tmp_path, monkeypatch, name, manifest, message
):
    with zipfile.ZipFile(tmp_path / "file.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(20_000_000))
        if manifest:
            head = {"parts": {"head": f"head-{'0' * 16}"}}
            archive.writestr("model.json", json.dumps(manifest | head))
    monkeypatch.setattr(zipfile.ZipFile, "extractall", lambda *_: pytest.fail("it was unpacked"))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            Predictor.load(tmp_path / "file.zip")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_save_keeps_the_owners_files_in_a_zip_file_and_in_a_folder(tmp_path):
    toys.table_predictor().save(folder := tmp_path / "model")
    (folder / "backup-2024010112000000").mkdir()
    (folder / "backup-2024010112000000/labels.csv").write_text("mine")
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(tmp_path))
    for place in (folder, tmp_path / "model.zip"):
        toys.table_predictor("ab").save(place)
        assert Predictor.load(place).classes == ["a", "b"]
    kept = "model/backup-2024010112000000/labels.csv"
    assert zipfile.Path(tmp_path / "model.zip", kept).read_text() == "mine"
    assert (tmp_path / kept).read_text() == "mine"


def test_the_store_keeps_parts_that_it_has_never_heard_of(predictor, tmp_path):
    class Embedder:
        kind = "new"

        def save(self, folder):
            folder.mkdir()
            (folder / "weights").touch(0o444)  # as a copy from the hub's cache would be

    rows = predictor.as_saved().rows["examples"]
    arrays = {"drift": {"mean": rows.embeddings.mean(0)}}
    saved = SavedModel({"threshold": 0.9}, arrays, {"audit_rows": rows}, Embedder())
    digests = set()
    for place in (tmp_path / "model", tmp_path / "model.zip"):
        save_model(saved, place)
        read = load_model(place, lambda kind, folder: Embedder())
        assert read.values == {"threshold": 0.9}
        assert (read.arrays["drift"]["mean"] == arrays["drift"]["mean"]).all()
        assert read.rows["audit_rows"].columns["texts"] == list(rows.columns["texts"])
        digests.add(read.digest)
    assert next(tmp_path.glob("model/*/weights")).stat().st_mode & 0o200
    save_model(saved, tmp_path / "model", texts=False)
    assert not list(tmp_path.glob("model/audit*"))
    assert len(digests) == 1
    assert load_model(tmp_path / "model", lambda kind, folder: Embedder()).digest not in digests
