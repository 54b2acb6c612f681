"""Histogram Bayes: its tables, classifier, subset study, plots and file."""
