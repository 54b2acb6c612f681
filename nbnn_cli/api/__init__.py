"""The Python API: a trained model, and a scikit-learn classifier."""
