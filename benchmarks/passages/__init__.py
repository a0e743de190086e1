"""Requests between a greeting and a footer. `python -m benchmarks.passages` measures them."""
