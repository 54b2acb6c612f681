"""The benchmark behind the times in docs/measurements.md: python -m scripts.bench --help."""
