"""A served model that is reloaded when its files change."""

import asyncio
from pathlib import Path

from metacl.errors import warn
from metacl.prediction import Predictor
from metacl.prediction.folder import version_of

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_AFTER_A_FAILURE = 5.0


class LiveModel:
    """Holds the model at a place. A changed model replaces it only after loading successfully.

    Attributes:
        predictor: the current model. A batch that has begun ends on the one that it began with.
        reloads: how many times it has been replaced.
        failed_reloads: how many times a changed model would not load.
    """

    def __init__(self, place: str | Path, device: str = "auto") -> None:
        self._place, self._device = place, device
        self._version = version_of(Path(place))
        self.predictor = Predictor.load(place, device)
        self.reloads = self.failed_reloads = 0

    def refresh(self) -> bool:
        """Reload the model if it has changed. Returns False if that reload fails."""
        version = version_of(Path(self._place))
        if version in (self._version, None):
            return True
        try:
            self.predictor = Predictor.load(self._place, self._device)
        except Exception as error:  # whatever is wrong with the new model, the old one still works
            self.failed_reloads += 1
            warn(f"still serving the earlier model, because {error}")
            return False
        self._version = version
        self.reloads += 1
        return True

    async def follow(self) -> None:
        """Refresh until cancelled. A failure is tried again, since a copy may be under way."""
        while True:
            is_current = await asyncio.to_thread(self.refresh)
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS if is_current else _SECONDS_AFTER_A_FAILURE)
