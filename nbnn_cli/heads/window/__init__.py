"""Object detection as in the paper (§3): the window whose patches give the most evidence for the object."""
