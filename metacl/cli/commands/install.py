"""Install one of metacl's extras into the running environment."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument

from metacl.errors import InputError, unknown

LEARN2LEARN = (
    "learn2learn==0.2.0 "
    "--hash=sha256:69f1d7cb0d0a6be7a2c6ad8e83e2ebbe70fb05e51d61e45e63078b40c75ea419"
)


def install(
    extra: Annotated[
        str, Argument(help="learn2learn, onnx, ray, serve, tensorboard, torchtext or translation.")
    ],
) -> None:
    """Install an optional dependency into this environment. higher comes with metacl itself."""
    extras = metadata.metadata("metacl").get_all("Provides-Extra", [])
    if extra not in extras:
        raise unknown("extra", extra, extras)
    marked = [line.partition(";") for line in metadata.requires("metacl") or []]
    wanted = [name for name, _, marker in marked if f'"{extra}"' in marker]
    if find_spec("pip") is None:
        _add_pip()
    # Naming the PyTorch that is there keeps pip from replacing it to suit the newest torchvision.
    kept = [f"torch=={torch.version}" for torch in metadata.distributions(name="torch")]
    _python("pip", "install", *wanted, *kept[:1])
    if extra in ("learn2learn", "dev"):
        _build_learn2learn()


def _add_pip() -> None:
    """uv makes environments without pip, and Debian's Python may have no `ensurepip` to add it."""
    commands = [[sys.executable, "-m", "ensurepip"]]
    if uv := shutil.which("uv"):
        commands.insert(0, [uv, "pip", "install", "--python", sys.executable, "pip"])
    if all(subprocess.run(command, check=False).returncode for command in commands):
        raise InputError(
            "this environment has no pip, and neither uv nor ensurepip could add it; install pip "
            "with the tool that made the environment"
        )


def _build_learn2learn() -> None:
    """Build learn2learn, first regenerating its C files, which Python 3.11 cannot compile."""
    alone = ("--no-deps", "--no-build-isolation")
    with tempfile.TemporaryDirectory() as folder:
        pinned = Path(folder, "requirements.txt")
        pinned.write_text(LEARN2LEARN)
        _python("pip", "download", *alone, "--no-binary=learn2learn", "-r", pinned, "-d", folder)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            # Python before 3.11.4 has no extraction filters. There, the pinned hash makes the
            # archive safe.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        source = Path(folder, "learn2learn-0.2.0")
        shutil.rmtree(source / ".eggs", ignore_errors=True)
        for stale in source.glob("learn2learn/data/*.c"):
            stale.unlink()
        _python("cython", "-3", *source.glob("learn2learn/data/*.pyx"))
        _python("pip", "install", *alone, source)


def _python(module: str, *arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", module, *arguments], check=False).returncode:
        raise InputError(f"{module} failed; its own message is above")
