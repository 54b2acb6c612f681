"""Writes the published tables from the JSON in results/. The prose of docs/results.md is in page.md.jinja."""
