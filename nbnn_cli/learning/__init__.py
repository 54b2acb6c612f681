"""Energies, the linear programs, subwindow search, metrics and histogram Bayes."""
