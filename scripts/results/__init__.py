"""Writes docs/measurements.md and the README's tables from the runs in results/.

The page's prose is in page.md.jinja. Changing it, or how a table looks, needs no new run.
"""
