"""Is a photo like the good ones, and if not, where? Anomaly detection from a single class."""
