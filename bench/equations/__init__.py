"""Derivatives by the inputs, and differential equations."""
