"""The labelling page, with its server and its store of labels. It needs the `serve` extra."""
