"""Writes docs/results.md from the JSON of the experiments. The prose is in page.md.jinja."""
