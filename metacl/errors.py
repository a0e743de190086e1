"""What metacl raises and warns with."""

import difflib
import importlib
import warnings
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """An error that the user can fix. The message is one line that names the cause."""


class MetaclWarning(UserWarning):
    """The work goes on, but the user should know."""


def warn(message: str) -> None:
    warnings.warn(message, MetaclWarning, stacklevel=3)


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    nearest = difflib.get_close_matches(str(name), list(known), n=1, cutoff=0)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {what} {name!r}{hint}")


def require(module: str, extra: str) -> ModuleType:
    """Import a module of one of metacl's extras, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"this needs {module} ({error}); install it with: metacl install {extra}"
        raise InputError(message) from error
