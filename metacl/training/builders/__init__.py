"""From a config to the parts of a run. No part knows the config; only this package does."""
