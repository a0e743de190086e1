"""Do learned inner rates beat fixed ones? See docs/results.md."""
