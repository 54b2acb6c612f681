"""Evaluation metrics, cross-validation folds, train/test splits and feature subset search."""
