"""Rates for an inner loop, which adapts a model to one task in a few steps."""

from metacl.rates.inner.inner_rates import InnerRates, TaskRates

__all__ = ["InnerRates", "TaskRates"]
