"""One function per stage: paths and settings in, a path out."""
