"""One small encoder against the default pair. Run `python -m benchmarks.student`."""
