"""Optimal Naive Bayes Nearest Neighbor."""
