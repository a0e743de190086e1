"""Fitting each kind of head to an `EmbeddedTask`."""
