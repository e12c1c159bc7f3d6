"""Rows of predictions: evaluation, thresholds, calibration and monitoring."""
