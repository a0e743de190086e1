"""From unlabelled rows to a model: finding classes, choosing rows, and a page to label them in."""

from metacl.labelling.groups.discovery import Group, discover
from metacl.labelling.suggestions import suggest

__all__ = ["Group", "discover", "suggest"]
