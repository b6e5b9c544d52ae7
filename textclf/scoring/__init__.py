"""Scores, and what is made of them: the blend, the decision rule and the metrics."""
