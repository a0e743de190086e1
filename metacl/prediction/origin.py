"""Forwards to `metacl.store` until its last callers import that themselves."""

from metacl.store import Origin as Origin
