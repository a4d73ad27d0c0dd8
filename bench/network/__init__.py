"""Gradients, predictions and Jacobians, timed by `pytest bench`."""
