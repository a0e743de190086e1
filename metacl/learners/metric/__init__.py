"""Learners that compare a query with the support set in an embedding space."""
