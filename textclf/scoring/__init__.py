"""Metrics, the blend and thresholds, computed in blocks."""
