"""A sweep file, and the runs that it expands to."""

import hashlib
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt

from metacl.data.files import DESCRIPTIONS_FILE
from metacl.errors import InputError
from metacl.storage import read_json, sha256_of
from metacl.store.migrations.run_configs import MANIFEST
from metacl.store.migrations.sweep_names import keys_as_hashed, tests_as_hashed
from metacl.training.builders.splits import build_splits
from metacl.training.config.components import resolve_config
from metacl.training.config.data_keys import Data
from metacl.training.config.keys import Config
from metacl.training.config.loading import (
    FILE_KEYS,
    MAX_VALUES,
    flatten,
    lineage,
    load_config,
    locate,
    overlay,
    read_config,
    read_yaml,
    validate,
    with_paths_beside,
)
from metacl.training.config.section import NoneRate, Section, Seed, Ways
from metacl.training.runs.run_folder import RunFolder

_NO_EFFECT = {"device", "tensorboard"}


class SweepTest(Section):
    ways: Ways | None = None
    shots: NonNegativeInt | None = None
    episodes: PositiveInt | None = None
    descriptions: bool = True
    none_rate: NoneRate | None = None

    @property
    def needs_ways(self) -> bool:
        """Whether it asks for episodes without saying of how many classes."""
        return self.ways is None and bool(self.shots is not None or self.episodes or self.none_rate)


class Sweep(Section):
    extends: str | None = None
    """Another sweep file. This one's `set` adds to that one's, and its other keys replace."""
    configs: Annotated[list[str], Field(min_length=1)]
    """Bundled names, or files beside the sweep file that lists them."""
    set: dict[str, Any] = {}
    """Overrides for every run."""
    variants: dict[str, dict[str, Any]] = {"": {}}
    """Named groups of overrides, each tried in turn."""
    grid: dict[str, list[Any]] = {}
    """Keys, each with the values to try; every combination is run."""
    scale_steps: Annotated[float, Field(gt=0, le=1000)] = 1.0
    """Multiplies every run's `steps`, for a smaller size of the same study."""
    seeds: Annotated[list[Seed], Field(min_length=1)] = [0]
    """The table's means and intervals are over these."""
    tests: Annotated[list[SweepTest], Field(min_length=1)] = [SweepTest()]
    """Each with `ways`, `shots`, `episodes`, `descriptions` and `none_rate`; by default the
    config's own."""


@dataclass(frozen=True)
class Job:
    """One run. `cell` names the row of the table that it adds a seed to."""

    cell: tuple[str, str]
    config: Config
    tests: list[SweepTest]
    folder: Path

    def __str__(self) -> str:
        return f"{self.folder.name} {self.cell[1]}".strip()

    @property
    def result(self) -> Path:
        tests = tests_as_hashed([test.model_dump() for test in self.tests])
        return self.folder.with_name(f"{self.folder.name}.{_digest(tests)}.json")

    def recorded_data(self) -> dict[str, str] | None:
        """The fingerprint of each part of the data that the run started on; None if not started."""
        if (self.folder / MANIFEST).is_file():
            return RunFolder(self.folder).fingerprints()
        return read_json(self.result).get("data") if self.result.is_file() else None


def read_sweep(path: Path) -> tuple[Sweep, Path]:
    """The sweep merged with the files that it extends, and the folder to find its configs in."""
    content, home = read_yaml(path), path.parent
    for parent in lineage(path)[1:]:
        home = home if "configs" in content else parent.parent
        inherited = read_yaml(parent)
        if all(isinstance(each.get("set"), dict) for each in (inherited, content)):
            content["set"] = overlay(inherited["set"], content["set"])
        content = inherited | content
    return validate(Sweep, content), home


def unfold(path: Path, folder: Path) -> Iterator[Job]:
    """Yield the sweep's jobs. Every config's keys and values are checked here, before any run."""
    sweep, home = read_sweep(path)
    folders = [file.parent for file in lineage(path)] + [Path()]
    fingerprint, seeds = cache(_fingerprint), dict.fromkeys(sweep.seeds)
    axes: list[Any] = [sweep.configs, sweep.variants, seeds, *sweep.grid.values()]
    if not 0 < (count := math.prod(map(len, axes))) <= MAX_VALUES:
        raise InputError(f"{path} makes {count:,} runs; a sweep needs 1 to {MAX_VALUES:,}")
    bases = {name: read_config(locate(name, home)) for name in sweep.configs}
    for name, variant, seed, *values in product(*axes):
        point = dict(zip(sweep.grid, values, strict=True))
        overrides = overlay(sweep.set, sweep.variants[variant], point)
        if "seed" in overrides:
            raise InputError(f"{path}: list the seeds under `seeds`")
        for beside in folders:
            overrides = with_paths_beside(overrides, beside)
        config = load_config(bases[name], overrides | {"seed": seed})
        config.steps = round(config.steps * sweep.scale_steps)
        if config.data.by_rows and any(test.needs_ways for test in sweep.tests):
            raise InputError(f"{name} is tested row by row, so a test on episodes needs `ways`")
        setting = " ".join([variant, *(f"{key}={value}" for key, value in point.items())]).strip()
        words = re.sub(r"[^\w.=]+", "-", name).strip("-.")[-60:]
        run = f"{words}-seed{seed}-{_identity(config, fingerprint)}"
        yield Job((name, setting), resolve_config(config), sweep.tests, folder / run)


def on_present_data(
    jobs: list[Job], data_dir: Path | None, tell: Callable[[str], None]
) -> list[Job]:
    """The jobs, with a new folder for each that was started on data that has changed since.

    A job's name covers the files that its config names, but not a public data set or the files in a
    folder of tasks. The run on the old data is kept, and is used again if the data changes back.
    """

    @cache
    def present(data: str, seed: int) -> dict[str, str] | None:
        try:
            # The run itself will give these warnings.
            with warnings.catch_warnings(action="ignore"):
                parts = build_splits(Data.model_validate_json(data), seed, data_dir).parts()
        except InputError as error:
            tell(f"cannot check whether the data has changed: {error}")
            return None
        return {name: part.fingerprint() for name, part in parts.items()}

    def moved(job: Job) -> Job:
        data, recorded = job.config.data, job.recorded_data()
        now = recorded and present(data.model_dump_json(), job.config.seed if data.by_rows else 0)
        if not now or now == recorded:
            return job
        folder = job.folder.with_name(f"{job.folder.name}-{_digest(json.dumps(now))}")
        if not folder.exists():
            tell(f"{job}: its data has changed, so it is run anew")
        return replace(job, folder=folder)

    return [moved(job) for job in jobs]


def _identity(config: Config, fingerprint: Callable[[Path], str]) -> str:
    """A hash of the config and the files that it names, so that an edit never reuses a run.

    The defaults are left out, so that a key that a later release adds renames no run.
    """
    chosen = flatten(config.model_dump(mode="json", exclude_defaults=True, exclude=_NO_EFFECT))
    chosen = keys_as_hashed(
        chosen, config.rates.model_dump(), "policy" in config.rates.model_fields_set
    )
    files = [Path(chosen[key]) for key in FILE_KEYS if isinstance(chosen.get(key), str)]
    files += [file.parent / DESCRIPTIONS_FILE for file in files]
    return _digest(json.dumps([chosen, *map(fingerprint, files)], sort_keys=True))


def _fingerprint(path: Path) -> str:
    """The hash of a file, or of the weights in a run's or a model's folder."""
    files = [path] if path.is_file() else sorted(path.glob("*.safetensors"))
    return "".join(map(sha256_of, files))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
