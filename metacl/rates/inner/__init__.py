"""Rates for an inner loop, which adapts a model to one task in a few steps."""
