"""Training a config into a run folder."""

from pathlib import Path
from typing import Any

from torch import nn

from metacl.training.config.loading import ConfigSource
from metacl.training.loop import Observer
from metacl.training.observers import progress_bar
from metacl.training.runs.opening import open_run
from metacl.training.runs.recording import CheckpointTimer, Recorder
from metacl.training.runs.run import Run


def meta_train(
    config: ConfigSource,
    folder: str | Path,
    data_dir: Path | None = None,
    resume: bool = False,
    observer: Observer | None = None,
    *,
    data: Any = None,
    learner: Any = None,
    progress: bool = False,
) -> Run:
    """Train a learner on episodes, write its run into a folder, and return that `Run`.

    Args:
        config: a bundled config's name, a YAML file, a dictionary of keys, or a `Config`.
        folder: a new or empty folder, unless the run in it is resumed.
        data_dir: where public data sets lie; by default $METACL_DATA, or they are downloaded.
        resume: continue the run in `folder`, if there is one.
        observer: called with each window's record and the trainer.
        data: takes the place of the config's data set: a (texts, labels) pair or any PyTorch data
            set of (input, label) pairs. A list or a dictionary of them is a collection of tasks.
        learner: takes the place of the config's learner. A class is built as `learner.kind` would
            be. An object brings its own encoder, is trained in place, and ends with the run's
            best weights.
        progress: show a progress bar.
    """
    with open_run(config, folder, data_dir, resume, data, learner) as (trainer, recorder):
        folder = Path(folder).resolve()
        if recorder:
            with progress_bar(progress, observer) as watching:
                _train(recorder, watching)
        else:
            trainer.run()
    own_learner = learner if isinstance(learner, nn.Module) else None
    return Run(folder, trust_code=True, learner=own_learner, data_dir=data_dir)


def _train(recorder: Recorder, observer: Observer | None) -> None:
    timer = CheckpointTimer()
    for record in recorder.trainer.windows():
        recorder.add(record)
        timer.save_if_due([recorder])
        if observer:
            observer(record, recorder.trainer)
