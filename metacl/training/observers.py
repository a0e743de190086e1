"""Watching a training run: a progress bar, TensorBoard, and plain numbers for any other logger."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metacl.errors import require
from metacl.training.config.loading import flatten
from metacl.training.loop import Observer, Trainer


def scalars(record: Mapping[str, Any]) -> dict[str, float]:
    """A window's record as flat numbers, such as `loss`, `rates/upper` and `validation/loss`."""
    flat = flatten(record, separator="/")
    return {key: float(value) for key, value in flat.items() if key != "step" and value is not None}


@contextmanager
def progress_bar(shown: bool = True, also: Observer | None = None) -> Iterator[Observer | None]:
    """An observer that draws a bar, in a terminal or a notebook, and then calls `also`."""
    if not shown:
        yield also
        return
    from tqdm.auto import tqdm

    bar: Any = None
    status: dict[str, str] = {}

    def observe(record: dict[str, Any], trainer: Trainer) -> None:
        nonlocal bar
        if bar is None:
            # It starts at the first record, so that a resumed run's speed is not overstated.
            bar = tqdm(total=trainer.curriculum.steps, initial=record["step"], unit="step")
        status["loss"] = "undone" if record["loss"] is None else f"{record['loss']:.3g}"
        if "validation" in record:
            status["validation"] = f"{record['validation']['accuracy']:.1%}"
        bar.set_postfix(status, refresh=False)
        bar.update(record["step"] - bar.n)
        if also:
            also(record, trainer)

    try:
        yield observe
    finally:
        if bar is not None:
            bar.close()


@contextmanager
def tensorboard(folder: Path, step: int) -> Iterator[Callable[[dict[str, Any]], None]]:
    """A function that logs a record. An earlier attempt's events after `step` are hidden."""
    library = require("torch.utils.tensorboard", "tensorboard")
    with library.SummaryWriter(folder, purge_step=step + 1, flush_secs=10) as writer:

        def log(record: dict[str, Any]) -> None:
            for name, value in scalars(record).items():
                writer.add_scalar(name, value, record["step"])

        yield log
