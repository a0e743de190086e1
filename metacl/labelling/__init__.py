"""From unlabelled rows to a model: choosing the rows to label, and a page to label them in.

The page, in `metacl.labelling.app`, needs the `serve` extra.
"""

from metacl.labelling.suggestions import suggest

__all__ = ["suggest"]
