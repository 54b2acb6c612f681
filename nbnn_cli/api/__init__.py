"""What Python users hold: a model, and a scikit-learn classifier."""
