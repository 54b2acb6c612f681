"""HTML pages, plots, drawn boxes and tables for the terminal."""
