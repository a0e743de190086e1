"""Until its last caller imports `metacl.labels.values`."""

from metacl.labels.values import as_texts as as_texts
