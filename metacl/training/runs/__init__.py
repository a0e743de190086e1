"""A run as a folder: reading it back, and testing its learner."""
