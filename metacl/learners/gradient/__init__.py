"""Learners that adapt their weights to each task by gradient descent."""
