"""Readers for the files that people bring: photos, lists, annotations, descriptors and tables."""
