"""Run each as `python -m benchmarks.NAME`, with METACL_DATA set. See docs/results.md."""
