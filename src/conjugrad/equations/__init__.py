"""Least squares on functions of a network's outputs and their derivatives."""
