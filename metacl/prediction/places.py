"""Forwards to `metacl.store` until its last callers import that themselves."""

from metacl.store.places import is_zip_name as is_zip_name
