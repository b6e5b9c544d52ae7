"""Only the name under which the first release pickled its estimator."""
