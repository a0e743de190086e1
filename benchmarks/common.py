"""What the benchmarks share: fresh processes, peak memory, and results that can be resumed."""

import json
import multiprocessing
import platform
import re
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from metacl.errors import MetaclWarning
from metacl.storage import read_json, write_json

RESULTS = Path(__file__).with_name("results")


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def race(
    contenders: dict[str, Callable[[], Any]], turns: int = 7, units: int = 1
) -> dict[str, Any]:
    """Milliseconds for one unit of each contender's work, after a turn to warm up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(turns + 1):
        for name, work in contenders.items():
            times[name].append(timed(work)[1])
    return {"ms": {n: round(1e3 * statistics.median(t[1:]) / units, 4) for n, t in times.items()}}


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9, 3)


def measure(study: str, key: str, work: Callable[..., dict[str, Any]], *arguments: Any) -> Any:
    """Run `work` in a fresh process and keep its result, unless the study has one under this key.

    To measure again, delete the key or the study's file. Keys on the command line select.
    """

    def in_a_fresh_process() -> dict[str, Any]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(_with_machine, work, *arguments).result()

    return score_once(study, key, in_a_fresh_process)


def score_once(study: str, key: str, work: Callable[..., dict[str, Any]], *arguments: Any) -> Any:
    """`measure` in this process, for a result that holds no time or memory."""
    path = RESULTS / f"{study}.json"
    if is_wanted(study, key):
        result = work(*arguments)
        write_json(path, stored(study) | {key: result})
        print(key, json.dumps(result), flush=True)
    return stored(study).get(key)


def is_wanted(study: str, key: str) -> bool:
    """Whether this result is missing, and the command line selects it."""
    is_selected = not sys.argv[1:] or any(word in key for word in sys.argv[1:])
    return is_selected and key not in stored(study)


def stored(study: str) -> dict[str, Any]:
    path = RESULTS / f"{study}.json"
    return read_json(path) if path.exists() else {}


def _with_machine(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    warnings.simplefilter("ignore", MetaclWarning)
    result = work(*arguments)
    return {"gigabytes": peak_gigabytes(), **result, "machine": machine()}


def machine() -> dict[str, Any]:
    import torch

    from metacl.encoders.precision import has_fast_bf16

    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {
        "processor": model[1] if model else platform.processor(),
        "bf16": has_fast_bf16("cpu"),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
    }
