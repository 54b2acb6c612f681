"""The shared data types, settings and errors."""
