"""How much work nbnn takes on. Past these it refuses at once, with the way out. docs/limits.md lists them."""

MAX_PIXELS = 250_000_000
"""Of a photo's file."""

MAX_WORKING_PIXELS = 50_000_000
"""Of a photo after --max-side has shrunk it."""

MAX_PATCHES = 500_000
"""Of one photo, in one kind of descriptor."""

MAX_NETWORK_PATCHES = 16_384
"""Of one photo. The network's time grows with their square."""

MAX_CHANNELS = 512
"""Descriptor kinds times regions."""

MAX_FOLDER_DEPTH = 100

MAX_NUMBER = 2**31 - 1
"""Of an option that is a count or a length, so that it fits the integers of the libraries below."""
