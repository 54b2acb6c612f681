"""`nbnn bayes`: a Bayes classifier for tables, whose class likelihoods are histograms."""
