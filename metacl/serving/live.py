"""A served model that is reloaded when its files change."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from metacl.errors import warn
from metacl.prediction import Predictor
from metacl.prediction.saving import read_model
from metacl.storage import reading
from metacl.store import version_of
from metacl.tables.table import quoted

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_AFTER_A_FAILURE = 5.0
_log = logging.getLogger(__name__)


class Served(NamedTuple):
    """A model and its version, which is a digest of its content."""

    predictor: Predictor
    version: str


class LiveModel:
    """Holds the model at a place. A changed model replaces it only after loading successfully.

    Attributes:
        current: the model now. A request that has begun ends on the one that it began with.
        reloads: how many times it has been replaced.
        failed_reloads: how many times a changed model would not load.
    """

    def __init__(self, place: str | Path, device: str = "auto") -> None:
        self._place, self._device = place, device
        self._last_save = version_of(Path(place))
        self.current = self._load()
        self.reloads = self.failed_reloads = 0

    def refresh(self) -> bool:
        """Reload the model if it has changed. Returns False if that reload fails."""
        save = version_of(Path(self._place))
        if save in (self._last_save, None):
            return True
        try:
            new = self._load()
        except Exception as error:  # whatever is wrong with the new model, the old one still works
            self.failed_reloads += 1
            warn(f"still serving the earlier model, because {error}")
            return False
        _log.info(_describe_change(self.current, new))
        self.current, self._last_save = new, save
        self.reloads += 1
        return True

    async def follow(self) -> None:
        """Refresh until cancelled. A failure is tried again, since a copy may be under way."""
        while True:
            is_current = await asyncio.to_thread(self.refresh)
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS if is_current else _SECONDS_AFTER_A_FAILURE)

    def _load(self) -> Served:
        saved = read_model(self._place, self._device)
        with reading(Path(self._place)):
            return Served(Predictor.from_saved(saved), saved.digest)


def _describe_change(old: Served, new: Served) -> str:
    before, after = old.predictor.label_space.classes, new.predictor.label_space.classes
    return (
        f"now serving version {new.version} in place of {old.version}; "
        f"classes added: {_only_in(after, before)}; classes removed: {_only_in(before, after)}"
    )


def _only_in(classes: Sequence[Any], others: Sequence[Any]) -> str:
    """The names are quoted, so that none can end the log's line or act on a terminal."""
    known = set(others)
    return quoted([str(name) for name in classes if name not in known]) or "none"
