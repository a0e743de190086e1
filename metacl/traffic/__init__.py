"""A fitted model against real traffic: calibrating it, comparing two, and noticing drift."""

from metacl.traffic.calibrating import calibrate, calibrate_rows
from metacl.traffic.changes import Comparison, compare, compare_rows
from metacl.traffic.drifting import Drift, drift

__all__ = ["Comparison", "Drift", "calibrate", "calibrate_rows", "compare", "compare_rows", "drift"]
