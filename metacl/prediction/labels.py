"""Until its last caller uses the tuples of `metacl.labels`."""

classes_in = tuple
