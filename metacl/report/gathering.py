"""The runs in some folders: which of them are one setting, and what their tests found."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from metacl.store.migrations.run_configs import MANIFEST
from metacl.training.config.loading import flatten
from metacl.training.results.result import Trial
from metacl.training.runs.run_folder import RunFolder
from metacl.training.sweep.summary import TABLE, read_trials

_NO_EFFECT = ("seed", "device", "tensorboard")
_DIGITS_SHOWN = 12


@dataclass(frozen=True)
class Setting:
    """Runs that differ only in their seeds, by their names."""

    name: str
    runs: dict[str, RunFolder]

    @property
    def keys(self) -> dict[str, Any]:
        return _keys(next(iter(self.runs.values())))


class Gathered(NamedTuple):
    settings: list[Setting]
    trials: list[Trial]
    untested: list[str]


def runs_in(folder: Path) -> list[Path]:
    """The folder itself if it is a run, and otherwise the runs in it."""
    if (folder / MANIFEST).is_file():
        return [folder]
    return sorted(manifest.parent for manifest in folder.glob(f"[!.]*/{MANIFEST}"))


def gather(folders: Sequence[Path]) -> Gathered:
    """Each folder is a run, a sweep's folder, or any other folder of runs."""
    folders = list(dict.fromkeys(folder.resolve() for folder in folders))
    name_of = _names(list(dict.fromkeys(run for each in folders for run in runs_in(each))))
    runs = {name: RunFolder(path) for path, name in name_of.items()}
    sweeps = [folder for folder in folders if (folder / TABLE).is_file()]
    trials = _trials_of_sweeps(sweeps, name_of)

    groups = _alike(runs)
    # Where only the seeds differ, it is the runs themselves that the reader wants to compare.
    if len(groups) == 1 and not sweeps:
        groups = [[name] for name in runs]
    name_in_sweep = {trial.run: trial.setting for trial in trials}
    settings, untested = [], []
    for names in groups:
        setting = name_in_sweep.get(names[0], ", ".join(names))
        settings.append(Setting(setting, {name: runs[name] for name in names}))
        for name in names:
            if runs[name].folder.parent not in sweeps:
                seed, results = runs[name].config.seed, runs[name].results()
                trials += [Trial(setting=setting, run=name, seed=seed, result=r) for r in results]
                if not results:
                    untested.append(name)
    return Gathered(settings, trials, untested)


def _trials_of_sweeps(sweeps: list[Path], name_of: dict[Path, str]) -> list[Trial]:
    trials = []
    for sweep, sweep_name in _names(sweeps).items():
        for trial in read_trials(sweep):
            setting = trial.setting if len(sweeps) == 1 else f"{sweep_name}: {trial.setting}"
            run = name_of.get(sweep / trial.run, trial.run)
            trials.append(trial.model_copy(update={"setting": setting, "run": run}))
    return trials


def _names(folders: list[Path]) -> dict[Path, str]:
    """Each folder's own name or, if two share one, its path from where they all part."""
    if len({folder.name for folder in folders}) == len(folders):
        return {folder: folder.name for folder in folders}
    shared = os.path.commonpath(folders)
    return {folder: folder.relative_to(shared).as_posix() for folder in folders}


def _alike(runs: dict[str, RunFolder]) -> list[list[str]]:
    """The names of the runs, in groups that differ only in their seeds."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name, run in runs.items():
        groups[json.dumps(_keys(run), sort_keys=True)].append(name)
    alike = []
    for names in groups.values():
        # Runs that share a seed are not independent trials, so each is a setting of its own.
        has_own_seeds = len({runs[name].config.seed for name in names}) == len(names)
        alike += [names] if has_own_seeds else [[name] for name in names]
    return alike


def _keys(run: RunFolder) -> dict[str, Any]:
    keys = flatten(run.config.model_dump(mode="json"))
    if not run.config.data.by_rows:  # with a split by rows, the training data differs by seed
        keys["training data"] = run.fingerprints()["train"][:_DIGITS_SHOWN]
    return {key: value for key, value in keys.items() if key not in _NO_EFFECT}
