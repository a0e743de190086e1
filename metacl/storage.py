"""Files that are written whole or not at all, and read without running any code."""

import hashlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from metacl.errors import InputError

FORMAT_VERSION = 1
_STATE = "state/"


def cache_dir() -> Path:
    """Where downloads and embeddings are kept: $METACL_CACHE, or the user's cache folder."""
    return Path(os.environ.get("METACL_CACHE") or platformdirs.user_cache_dir("metacl"))


@contextmanager
def atomic(path: Path, swap: bool = False) -> Iterator[Path]:
    """Yield a place to write a file or a folder, which becomes `path` if the block succeeds.

    A folder that is there and not empty is replaced only with `swap`.
    """
    path = path.resolve()
    _refuse_the_working_folder(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        if swap and path.exists():
            _swap_folders(draft, path)
        else:
            draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def _swap_folders(new: Path, path: Path) -> None:
    """No rename replaces a folder, so for an instant the old one lies, whole, beside its place."""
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
    """A result may replace an earlier file, but not its own input, a folder or a device."""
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
    """Blame `path` for whatever goes wrong while its content is parsed."""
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


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_manifest(path: Path, what: str) -> dict[str, Any]:
    """Read the file that heads a run or a model, once the folder is known to be safe to open."""
    folder = path.parent
    if not path.is_file():
        raise InputError(f"{folder} is not a {what}: it has no {path.name}")
    for entry in folder.rglob("*"):
        if not entry.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{entry} links to a place outside the {what}'s folder")
    manifest = read_json(path)
    with reading(path):
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {manifest['format_version']!r}, and this metacl "
                f"reads up to {FORMAT_VERSION}; upgrade metacl"
            )
    return manifest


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
            file.metadata()["state"],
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
