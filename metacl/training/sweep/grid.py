"""A sweep file, and the runs that it unfolds into."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from metacl.errors import InputError
from metacl.storage import sha256_of
from metacl.training.build import resolve_config
from metacl.training.config import (
    MAX_VALUES,
    flatten,
    lineage,
    load_config,
    locate,
    read_yaml,
    validate,
)
from metacl.training.schema import Config, Section, Seed, Ways


class SweepTest(Section):
    ways: Ways | None = None
    shots: PositiveInt | None = None
    episodes: PositiveInt | None = None
    descriptions: bool = True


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
    """Each with `ways`, `shots`, `episodes` and `descriptions`; by default the config's own."""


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
        return self.folder.with_name(f"{self.folder.name}.{_digest(repr(self.tests))}.json")


def read_sweep(path: Path) -> tuple[Sweep, Path]:
    """With the keys of the files that it extends, and the folder of the one that lists configs."""
    content, home = read_yaml(path), path.parent
    for parent in lineage(path)[1:]:
        home = home if "configs" in content else parent.parent
        inherited = read_yaml(parent)
        if all(isinstance(each.get("set"), dict) for each in (inherited, content)):
            content["set"] = flatten(inherited["set"]) | flatten(content["set"])
        content = inherited | content
    return validate(Sweep, content), home


def unfold(path: Path, folder: Path) -> Iterator[Job]:
    """Every config is checked here, before any is run."""
    sweep, home = read_sweep(path)
    fingerprint = cache(sha256_of)
    cells = product(sweep.configs, sweep.variants, dict.fromkeys(sweep.seeds), *sweep.grid.values())
    for count, (name, variant, seed, *values) in enumerate(cells):
        if count == MAX_VALUES:
            raise InputError(f"{path} is past the limit of {MAX_VALUES:,} runs")
        point = dict(zip(sweep.grid, values, strict=True))
        overrides = flatten(sweep.set) | flatten(sweep.variants[variant]) | flatten(point)
        if "seed" in overrides:
            raise InputError(f"{path}: list the seeds under `seeds`")
        config = resolve_config(load_config(locate(name, home), overrides | {"seed": seed}))
        config.steps = round(config.steps * sweep.scale_steps)
        setting = " ".join([variant, *(f"{key}={value}" for key, value in point.items())]).strip()
        # Named for its whole config and its data, so that an edit never reuses another run.
        words = re.sub(r"[^\w.=]+", "-", name).strip("-.")[-60:]
        files = config.data.path, config.data.validation_path, config.data.test_path
        contents = [fingerprint(file) for file in files if file and Path(file).is_file()]
        # Without the defaults, so that a key that a later release adds renames no run.
        chosen = config.model_dump_json(exclude_defaults=True)
        run = f"{words}-seed{seed}-{_digest(chosen + ''.join(contents))}"
        yield Job((name, setting), config, sweep.tests, folder / run)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
