"""Other tools' descriptor files. docs/import.md describes each format."""
