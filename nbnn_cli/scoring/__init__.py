"""Metrics, folds and splits."""
