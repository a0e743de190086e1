"""Meta-learning how `fit` fine-tunes. Run `python -m benchmarks.tuning`."""
