"""Learned rates against tuned and self-tuning optimisers: `python -m benchmarks.rates`."""
