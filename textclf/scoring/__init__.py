"""Metrics and thresholds, computed in blocks."""
