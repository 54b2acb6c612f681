"""Readers for the user's input files: photos, photo lists, annotations, descriptors and tables."""
