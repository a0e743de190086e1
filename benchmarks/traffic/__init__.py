"""A model against real traffic: promises, the share of "none", new topics and drift."""
