"""Terminal output: results go to stdout, and progress, warnings and errors to stderr."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from metacl.errors import InputError
from metacl.storage import remove_scratch
from metacl.text import inert

BAD_INPUT = 2


def tell(message: object) -> None:
    print(inert(message), file=sys.stderr)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Print each warning, and each error that the user can fix, as one line with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _tidy_when_terminated():
            warnings.showwarning = lambda message, *_: tell(f"warning: {message}")
            yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(1) from None
    except (InputError, OSError) as error:
        tell("error: " + " ".join(str(error).split()))
        raise SystemExit(BAD_INPUT) from None
    except ModuleNotFoundError as error:
        # The install without PyTorch has only what prediction needs.
        tell(f"error: this needs {error.name or error}, which is not installed")
        raise SystemExit(BAD_INPUT) from None
    except Exception as error:
        # Typer's usage errors have no public class, so they are recognised by this method.
        if not hasattr(error, "format_message"):
            raise
        message = error.format_message()
        print(message if "\n" in message else inert(f"error: {message}"), file=sys.stderr)
        raise SystemExit(BAD_INPUT) from None


@contextmanager
def _tidy_when_terminated() -> Iterator[None]:
    """On SIGTERM or SIGHUP, remove the drafts and unpacked models, and then end at once.

    An exception would do that too, but on its way out it would wait for threads and workers.
    """

    def end(number: int, _: object) -> None:
        remove_scratch()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    stops = [each for each in signal.Signals if is_main and each.name in ("SIGTERM", "SIGHUP")]
    stops = [each for each in stops if signal.getsignal(each) == signal.SIG_DFL]  # mind `nohup`
    for stop in stops:
        signal.signal(stop, end)
    try:
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def training_progress() -> AbstractContextManager[Any]:
    """An observer that shows a bar on a terminal, and in a log a line for each tenth of the run."""
    from metacl.training.observers import progress_bar

    tenths_told = 0

    def log(record: dict[str, Any], trainer: Any) -> None:
        nonlocal tenths_told
        step, steps = record["step"], trainer.curriculum.steps
        loss = "undone" if record["undone"] else f"loss {record['loss']:.3g}"
        status = f"step {step}/{steps}, stage {record['stage']}, {loss}"
        if "validation" in record:
            tell(f"{status}, validation accuracy {record['validation']['accuracy']:.1%}")
        elif 10 * step // steps > tenths_told:
            tell(status)
        tenths_told = 10 * step // steps

    return progress_bar() if sys.stderr.isatty() else nullcontext(log)
