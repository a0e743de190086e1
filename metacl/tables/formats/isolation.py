"""Opening a file in a process of its own, which is stopped if it takes too much memory.

A few hundred bytes of a spreadsheet or of Parquet can ask their libraries for any amount of
memory, in more ways than a check of the file could list, and the libraries then abort.
"""

import os
import pickle
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.storage import temporary_folder
from metacl.tables.source import ByteSource

MAX_MEMORY_BYTES = 750_000_000
MAX_MEMORY_RATIO = 60
"""A large file may take this many times its size, if that is more."""

_JOBS = Path(__file__).with_name("isolated_jobs.py")
_SECONDS_BETWEEN_CHECKS = 0.01


def run_isolated(job: str, source: ByteSource, advice: str, *arguments: object) -> Any:
    """The result of a function of `isolated_jobs.py` on the file. `advice` is for a refusal."""
    with temporary_folder() as folder:
        file, result = source.file, folder / "result"
        limit = max(MAX_MEMORY_BYTES, MAX_MEMORY_RATIO * file.stat().st_size)
        if source.compressed:
            file = folder / "unpacked"
            with source.open() as stream, file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        if not _ends_within(limit, [_JOBS, job, file, result, *arguments]):
            raise InputError(
                f"{source.path}: it does not open within the limit of {limit // 10**6:,} MB of "
                f"memory; {advice}"
            )
        value, fault = pickle.loads(result.read_bytes())
    if fault:
        # The libraries have limits too, and give no other error for those than for damage.
        raise InputError(f"{source.path}: {fault}; it is damaged, or past a limit: {advice}")
    return value


def _ends_within(limit: int, arguments: list[object]) -> bool:
    """Run Python, and watch its memory from outside, since only Linux can cap it."""
    import psutil

    command = [sys.executable, "-P", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    with psutil.Popen(command, env=environment, **quiet) as child:
        try:
            while True:
                with suppress(psutil.TimeoutExpired):
                    return child.wait(_SECONDS_BETWEEN_CHECKS) == 0
                with suppress(psutil.NoSuchProcess):
                    # On Windows, a virtual environment's Python only launches the real one.
                    family = [child, *child.children()] if os.name == "nt" else [child]
                    if sum(each.memory_info().rss for each in family) > limit:
                        return False
        finally:
            with suppress(psutil.NoSuchProcess):
                child.kill()
