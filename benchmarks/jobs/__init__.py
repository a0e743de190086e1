"""None of these, several labels, no labels and other languages: `python -m benchmarks.jobs`."""
