"""Sampling and descriptors, on pixels in memory."""
