"""Estimators that the first release pickled look for their class here."""

from textclf.api.estimator import TextClassifier

__all__ = ["TextClassifier"]
