"""Nearest-neighbour search: exact, ivf and hnsw behind one protocol."""
