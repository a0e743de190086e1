"""Files that are written whole or not at all, and read without running any code."""

import glob
import hashlib
import json
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from metacl.errors import InputError

FORMAT_VERSION = 1  # of a run; a model has its own
_STATE = "state/"
_SECONDS_TO_WAIT_FOR_READERS = 10


def cache_dir() -> Path:
    """Where downloads and embeddings are kept: $METACL_CACHE, or the user's cache folder."""
    return Path(os.environ.get("METACL_CACHE") or platformdirs.user_cache_dir("metacl"))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for a lock file, and hold it against other threads and processes. Blocks may nest."""
    from filelock import FileLock

    with FileLock(path.resolve(), is_singleton=True):
        yield


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Yield an unused place in a hidden folder beside `path`, which is removed after the block."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path)
    lock = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.lock")
    try:
        with FileLock(lock):
            # Use a folder, so that scratch files nested in this one are removed with it.
            lock.with_suffix(".part").mkdir()
            yield lock.with_suffix(".part") / path.name
    finally:
        remove(lock.with_suffix(".part"))
        remove(lock)


def remove_abandoned(path: Path) -> None:
    """Remove the scratch folders for `path` that killed processes have left.

    A folder in use is locked, and the lock is released when its process ends.
    """
    from filelock import FileLock, Timeout

    pattern = f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.*"
    for entry in list(path.parent.glob(pattern)):
        if entry.suffix in (".part", ".lock"):
            with suppress(Timeout, PermissionError):
                with FileLock(entry.with_suffix(".lock"), blocking=False):
                    remove(entry.with_suffix(".part"))
                remove(entry.with_suffix(".lock"))


def remove(path: Path) -> None:
    """Remove a file or a folder. Files that Windows cannot delete while open are left."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(FileNotFoundError, PermissionError):
            path.unlink()


@contextmanager
def atomic(path: Path, swap: bool = False) -> Iterator[Path]:
    """Yield a place to write a file or a folder, which becomes `path` if the block succeeds.

    A folder that is there and not empty is replaced only with `swap`.
    """
    path = path.resolve()
    _refuse_the_working_folder(path)
    with scratch(path) as draft:
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        if swap and path.exists():
            _swap_folders(draft, path)
            return
        if draft.is_dir() and path.is_dir():
            path.rmdir()  # Windows renames nothing onto a folder, even an empty one
        _replace(draft, path)


def _replace(new: Path, path: Path) -> None:
    """Windows refuses to replace a file while a reader has it open, so this waits for readers."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_READERS
    while True:
        try:
            new.replace(path)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _swap_folders(new: Path, path: Path) -> None:
    """Replace a folder in two renames, keeping the old folder's entries that the new one lacks.

    No single rename can replace a folder, so for an instant the old one is intact under another
    name, and `path` does not exist.
    """
    previous = path.rename(path.with_name(f"{path.name}.previous-{uuid.uuid4().hex[:8]}"))
    new.rename(path)
    for entry in previous.iterdir():
        if not (path / entry.name).exists():
            entry.rename(path / entry.name)
    shutil.rmtree(previous)


def _refuse_the_working_folder(path: Path) -> None:
    if Path.cwd().is_relative_to(path.resolve()):
        raise InputError(f"{path} would be replaced whole, so run this from outside that folder")


def refuse_to_replace(output: Path, *inputs: Path | None) -> None:
    """Refuse an output that is one of the inputs, a folder or a device."""
    if output.exists() and (not output.is_file() or any(f and output.samefile(f) for f in inputs)):
        raise InputError(f"cannot write to {output}: it is the input, or not a plain file")


def refuse_to_overwrite(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder; choose another")
    _refuse_the_working_folder(folder)
    existing = next(parent for parent in folder.resolve().parents if parent.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"cannot create {folder}: {existing} is not a folder that can be written")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error in the block into an `InputError` that calls `path` missing or damaged."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} is missing") from error
    except Exception as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def sha256_of(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_manifest(path: Path, what: str, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    """Read the file that heads a run or a model, once the folder is known to be safe to open."""
    folder = path.parent
    if not path.is_file():
        raise InputError(f"{folder} is not a {what}: it has no {path.name}")
    refuse_links_out_of(folder, what)
    manifest = read_json(path)
    with reading(path):
        if manifest["format_version"] > newest:
            raise InputError(
                f"{folder} has format version {manifest['format_version']!r}, and this metacl "
                f"reads up to {newest}; upgrade metacl"
            )
    return manifest


def refuse_links_out_of(folder: Path, what: str) -> None:
    """Refuse symlinks that leave the folder, except those to a Hugging Face cache's blobs."""
    root = folder.resolve()
    allowed = [root]
    for snapshots in root.parents:
        if snapshots.name == "snapshots" and snapshots.parent.name.startswith("models--"):
            allowed += [snapshots.parent / "blobs", snapshots.parents[1] / "blobs"]
    # Unlike `rglob`, `walk` passes over a folder that a writer removes meanwhile.
    for parent, folders, files in os.walk(folder):
        for entry in (Path(parent, name) for name in folders + files):
            if not any(map(entry.resolve().is_relative_to, allowed)):
                raise InputError(f"{entry} links to a place outside the {what}'s folder")


def save_tensors(path: Path, tensors: dict[str, Any], state: Any = None) -> None:
    """Write named tensors and, beside them, any nest of dicts, lists, JSON values and tensors."""
    from safetensors import SafetensorError
    from safetensors.torch import save_file

    flat = dict(tensors)

    def set_aside(tensor: Any) -> dict[str, str]:
        name = f"{_STATE}{len(flat)}"
        flat[name] = tensor
        return {"$tensor": name}

    metadata = {"state": json.dumps(state, default=set_aside)}
    # Copies, because safetensors refuses tied weights.
    flat = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in flat.items()}
    metadata["crc32"] = _checksum(flat)
    with atomic(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        try:
            save_file(flat, draft, metadata)
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from error
        draft.chmod(usual_mode)


def load_tensors(path: Path) -> tuple[dict[str, Any], Any]:
    """The named tensors, on the CPU, and the state that `save_tensors` wrote."""
    from safetensors import safe_open

    with reading(path), safe_open(path, "pt") as file:
        names = file.keys()
        flat = {name: file.get_tensor(name).clone() for name in names}
        if file.metadata()["crc32"] != _checksum(flat):
            raise ValueError("its numbers do not match their checksum")
        state = json.loads(
            file.metadata().get("state", "null"),
            object_hook=lambda item: flat.pop(item["$tensor"]) if "$tensor" in item else item,
        )
    return flat, state


def read_state(path: Path) -> Any:
    """The state alone, without its tensors."""
    from safetensors import safe_open

    with reading(path), safe_open(path, "pt") as file:
        return json.loads(file.metadata()["state"])


def _checksum(tensors: dict[str, Any]) -> str:
    import torch

    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy(), total)
    return str(total)
