import resource
import signal

import pytest
import torch

from metacl.encoders.checkpoints import load_tensors, save_tensors
from metacl.storage import atomic, scratch, swap_in, write_text


def test_nested_state_and_tied_weights_survive(tmp_path):
    weight = torch.arange(6.0).view(2, 3)
    state = {"moments": [[0, {"step": torch.tensor(2.0)}]], "huge": 2**100, "best": float("inf")}
    save_tensors(tmp_path / "file", {"a": weight, "tied": weight.T}, state)
    tensors, restored = load_tensors(tmp_path / "file")
    torch.testing.assert_close(tensors, {"a": weight, "tied": weight.T})
    assert restored == state


@pytest.mark.parametrize(
    "write",
    [
        lambda path: save_tensors(path, {"large": torch.ones(10_000)}),
        lambda path: write_text(path, "x" * 10_000),
    ],
)
def test_a_full_disk_leaves_the_previous_file_whole(tmp_path, write):
    (tmp_path / "file").write_text("previous")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write(tmp_path / "file")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "previous")]


def test_an_interrupted_folder_leaves_the_previous_one_whole(tmp_path):
    write_text(tmp_path / "model/part", "previous")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "model") as draft:
        write_text(draft / "part", "new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.rglob("part")] == ["previous"]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_swapped_folder_keeps_only_the_users_files(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr("metacl.storage._exchange", lambda *_: False)
    for name in ("part", "old part", "notes"):
        write_text(tmp_path / "model" / name, "previous")
    with scratch(tmp_path / "model") as draft:
        write_text(draft / "part", "new")
        swap_in(draft, tmp_path / "model", drop={"old part"})
    found = {path.name: path.read_text() for path in tmp_path.glob("*/*")}
    assert found == {"part": "new", "notes": "previous"}


def test_a_write_removes_the_drafts_of_release_0_2_and_no_other_programs(tmp_path):
    for name in (".model.0123abcd.part/model/weights", ".other.0123abcd.part/download"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / ".model.0123abcd.lock").touch()
    write_text(tmp_path / "new", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".other.0123abcd.part", "new"]
