"""How much work nbnn takes on. Past these it refuses at once, with the way out. docs/limits.md lists them."""

MAX_PIXELS = 250_000_000
"""Of a photo's file."""
