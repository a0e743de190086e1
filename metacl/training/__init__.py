"""The one training loop, and the configs, runs and tests built round it."""
