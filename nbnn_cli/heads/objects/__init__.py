"""Where are the objects, and how many? A detector per class, on a network's patch tokens."""
