"""The kinds of model. Each folder answers one question about a photo, and `base.py` says what they share."""
