"""Races to a loss, high precision, and scale."""
