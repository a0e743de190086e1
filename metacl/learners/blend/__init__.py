"""The head that `fit` uses, and the learners that meta-train its start."""
