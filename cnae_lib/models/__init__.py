"""Both steps, linearizing and demixing, behind one estimator."""
