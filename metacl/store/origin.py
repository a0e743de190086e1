"""The fitted model that an exported or a distilled one was made from."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from metacl.errors import warn
from metacl.storage import sha256_of
from metacl.store.saved_model import MANIFEST


class Origin(NamedTuple):
    """A model's folder, and the SHA-256 that its manifest had when the model was read."""

    folder: Path
    sha256: str

    @classmethod
    def of(cls, place: str | Path) -> "Origin | None":
        """The origin for the model at `place`, or None if that is not a local folder."""
        manifest = Path(place, MANIFEST)
        return cls(manifest.parent.resolve(), sha256_of(manifest)) if manifest.is_file() else None

    def to_json(self, seen_from: Path) -> dict[str, Any] | None:
        """The origin as JSON, with a relative path so that the two folders can move together."""
        with suppress(ValueError):  # Windows has no relative path to another drive
            path = Path(os.path.relpath(self.folder, seen_from.resolve()))
            return {"folder": path.as_posix(), "sha256": self.sha256}
        return None


def warn_if_stale(folder: Path, recorded: dict[str, Any] | None) -> None:
    """Warn if the fitted model has changed. Say nothing if it cannot be found, as on a server."""
    # metacl never records an absolute path. Ignore one, since //host/share would reach the network.
    if recorded and not Path(recorded["folder"]).anchor:
        with suppress(OSError):
            now = Origin.of(folder / recorded["folder"])
            if now and now.sha256 != recorded["sha256"]:
                warn(f"{folder} is stale: {now.folder} has changed since this was made from it")
