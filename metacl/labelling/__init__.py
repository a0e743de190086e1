"""From unlabelled rows to a model: choosing the rows to label, and a page to label them in."""

from metacl.labelling.suggestions import suggest

__all__ = ["suggest"]
