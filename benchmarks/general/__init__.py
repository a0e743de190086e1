"""`fit` on many kinds of task, and what earns its gain. Run `python -m benchmarks.general`."""
