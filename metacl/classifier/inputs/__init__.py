"""From what a user gives a fit to the task that it learns."""
