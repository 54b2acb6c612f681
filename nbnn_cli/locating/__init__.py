"""Where the objects are: evidence per patch, windows, boxes and masks."""
