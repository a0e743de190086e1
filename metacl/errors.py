"""What metacl raises and warns with."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A fault that the user can mend. The message is one line that names the cause."""


class MetaclWarning(UserWarning):
    """The work goes on, but the user should know."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    nearest = difflib.get_close_matches(str(name), list(known), n=1, cutoff=0)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {what} {name!r}{hint}")
