"""The benchmark behind docs/performance.md: python -m scripts.bench --help."""
