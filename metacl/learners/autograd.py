"""Testing a learner that takes gradients in its own forward pass."""

import io
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from typing import Any, TypeVar

from metacl.errors import InputError
from metacl.rates.functional import differentiable

Result = TypeVar("Result")


def with_gradients_if_needed(call: Callable[..., Result]) -> Callable[..., Result]:
    """`call`, for use under `torch.no_grad()`. If it fails so at first, it gets gradients.

    An inner loop of learn2learn's or higher's needs them. Every other learner is spared them, since
    the graph of a large support may not fit in memory.
    """
    context: Any = None

    def wrapped(*inputs: Any) -> Result:
        nonlocal context
        if context is None:
            try:
                result = _silent_if_it_fails(call, inputs)
            except InputError:
                raise
            except Exception:  # learn2learn gives an UnboundLocalError, and higher a RuntimeError
                context = differentiable
            else:
                context = nullcontext
                return result
        with context():
            return call(*inputs)

    return wrapped


def _silent_if_it_fails(call: Callable[..., Result], inputs: tuple[Any, ...]) -> Result:
    """learn2learn prints a traceback before it fails."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
        result = call(*inputs)
    sys.stdout.write(output.getvalue())
    sys.stderr.write(errors.getvalue())
    return result
