"""From unlabelled rows to a model: finding classes, choosing rows, and a page to label them in."""

from metacl.labelling.groups.discovery import Group, discover
from metacl.labelling.groups.topics import Topic, new_topics
from metacl.labelling.suggestions import suggest

__all__ = ["Group", "Topic", "discover", "new_topics", "suggest"]
