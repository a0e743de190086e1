"""Files that are written whole or not at all, and read without running any code."""

import ctypes
import errno
import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from metacl.errors import InputError

_SECONDS_TO_WAIT_FOR_READERS = 10
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # macOS gives its RENAME_SWAP the same number
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_HIDDEN = f".metacl.{'[0-9a-f]' * 8}.part"
_hidden_folders: dict[Path, int] = {}  # each one in use, with the id of the process that made it


class PlaceTaken(InputError):
    """Writing there would replace something that must be kept."""


class WriteError(OSError):
    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}"


def cache_dir() -> Path:
    """Where downloads and embeddings are kept: $METACL_CACHE, or the user's cache folder."""
    return Path(os.environ.get("METACL_CACHE") or platformdirs.user_cache_dir("metacl"))


def locked(path: Path) -> FileLock:
    """A lock file to wait for, and to hold against other threads and processes. Blocks may nest."""
    return FileLock(path.resolve(), is_singleton=True)


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Yield an unused place in a hidden folder beside `path`, which is removed after the block.

    A write that fails there is reported as a failure to write `path`.
    """
    with _hidden_folder(path.parent, path) as folder:
        yield folder / path.name


def temporary_folder() -> AbstractContextManager[Path]:
    """A private folder in the system's temporary one. The next one removes what a kill left."""
    parent = Path(tempfile.gettempdir())
    return _hidden_folder(parent, parent)


@contextmanager
def _hidden_folder(parent: Path, target: Path) -> Iterator[Path]:
    # A short name, because Windows allows a path only 260 characters.
    folder = parent / f".metacl.{uuid.uuid4().hex[:8]}.part"
    _hidden_folders[folder] = os.getpid()
    try:
        parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(parent)
        with FileLock(folder.with_suffix(".lock"), thread_local=False):
            folder.mkdir(mode=0o700)
            yield folder
    except OSError as error:
        is_here = folder.stem in f"{error.filename} {error}"
        if is_here or (error.errno in _NO_ROOM and not error.filename):
            raise WriteError(error.errno, error.strerror or str(error), str(target)) from error
        raise
    finally:
        _remove_hidden(folder)


def remove_scratch() -> None:
    """Remove every scratch folder of this process, which is about to be ended by a signal."""
    for folder in list(_hidden_folders):
        _remove_hidden(folder)


def _remove_hidden(folder: Path) -> None:
    if _hidden_folders.get(folder) == os.getpid():  # and not a forked child's copy of the list
        remove(folder)
        remove(folder.with_suffix(".lock"))
        _hidden_folders.pop(folder, None)


def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders that killed processes have left in a folder.

    One that is in use is locked, and the lock is released when its process ends. Release 0.2
    named them after their output, so only the lock beside one tells it from another program's.
    """
    for folder in list(parent.glob(_HIDDEN.replace("metacl", "*"))):
        lock = folder.with_suffix(".lock")
        with suppress(OSError):  # it is in use, or another user's
            is_ours = folder.match(_HIDDEN) or (folder.is_dir() and lock.exists())
            if is_ours and os.access(folder, os.W_OK):
                with FileLock(lock, blocking=False):
                    remove(folder)
                remove(lock)


def remove(path: Path) -> None:
    """Remove a file or a folder. Files that Windows cannot delete while open are left."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or a folder, which becomes `path` if the block succeeds."""
    path = path.resolve()
    if not path.exists() and any(parent.match(_HIDDEN) for parent in path.parents):
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path  # it is part of a larger draft, which nobody reads until that is whole
        return
    with scratch(path) as draft:
        yield draft
        commit(draft, path)


def commit(draft: Path, path: Path, check: Callable[[], object] | None = None) -> None:
    """Move a finished draft to `path`. A folder there that is not empty raises `PlaceTaken`.

    Args:
        check: called just before a file is replaced, to raise if it must be kept.
    """
    _make_ready(draft, path)
    if check:
        # Unlike a rename, a link fails if the file is there, though another process has only just
        # made it. It also fails on a file system that has no links.
        with suppress(OSError):
            path.hardlink_to(draft)
            return
        check()
    try:
        if draft.is_dir() and path.is_dir():
            path.rmdir()  # Windows renames nothing onto a folder, even an empty one
        _replace(draft, path)
    except OSError:
        if draft.is_dir():
            refuse_to_overwrite(path)
        raise


def _make_ready(draft: Path, path: Path) -> None:
    _refuse_the_working_folder(path)
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("r+b") as written:
            os.fsync(written.fileno())
    if path.exists():
        shutil.copymode(path, draft)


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


def swap_in(new: Path, path: Path, drop: Collection[str] = ()) -> None:
    """Commit a folder over an earlier one. Its entries that the new one lacks stay, but for `drop`.

    The old folder gets a visible name, since a kill may leave files of the user's in it.
    """
    if not path.exists():
        commit(new, path)
        return
    _make_ready(new, path)
    previous = path.with_name(f"{path.name}.previous-{uuid.uuid4().hex[:8]}")
    new.rename(previous)
    if not _exchange(previous, path):
        # For an instant, `path` does not exist.
        previous.rename(new)
        path.rename(previous)
        try:
            new.rename(path)
        except BaseException:
            previous.rename(path)
            raise
    for entry in previous.iterdir():
        if entry.name not in drop and not (path / entry.name).exists():
            entry.rename(path / entry.name)
    remove(previous)


def _exchange(first: Path, second: Path) -> bool:
    """Exchange two names in one step. False where that cannot be done, as on Windows or NFS."""
    if sys.platform == "win32":
        return False
    library, (one, other) = ctypes.CDLL(None), map(os.fsencode, (first, second))
    if hasattr(library, "renameat2"):  # Linux
        return library.renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _RENAME_EXCHANGE) == 0
    return hasattr(library, "renamex_np") and library.renamex_np(one, other, _RENAME_EXCHANGE) == 0


def _refuse_the_working_folder(path: Path) -> None:
    if Path.cwd().is_relative_to(path.resolve()):
        raise InputError(f"{path} would be replaced whole, so run this from outside that folder")


def refuse_to_overwrite(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PlaceTaken(f"{folder} already exists and is not an empty folder; choose another")
    _refuse_the_working_folder(folder)
    refuse_unless_writable(folder)


def refuse_unless_writable(path: Path) -> None:
    existing = next(parent for parent in path.resolve().parents if parent.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"cannot create {path}: {existing} is not a folder that can be written")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error in the block into an `InputError` that calls `path` missing or damaged."""
    try:
        yield
    except (InputError, WriteError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} is missing") from error
    except PermissionError as error:
        raise InputError(f"cannot read {error.filename or path}: permission denied") from error
    except Exception as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def sha256_of(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_manifest(path: Path, what: str, newest: int) -> dict[str, Any]:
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
