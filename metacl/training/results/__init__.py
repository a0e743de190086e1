"""What tests found, and what may be concluded from it: intervals, comparisons and tables."""
