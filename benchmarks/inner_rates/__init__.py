"""Do learned inner rates beat fixed ones? See docs/inner-rates.md."""
