"""Grouping unlabelled texts into proposed classes."""
