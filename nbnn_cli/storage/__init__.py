"""HDF5 files, one module per kind. docs/formats.md describes the layouts."""
