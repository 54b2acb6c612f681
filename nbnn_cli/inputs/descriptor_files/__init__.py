"""Readers for descriptor files that other tools wrote, for `nbnn import`."""
