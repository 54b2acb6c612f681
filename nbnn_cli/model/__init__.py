"""The model as a value in memory. It knows no path and no HDF5."""
