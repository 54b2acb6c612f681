"""The figures and the picture of docs/labelling.md."""
