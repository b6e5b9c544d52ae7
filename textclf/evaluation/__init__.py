"""A model against labelled documents: scores, comparisons and the report."""
