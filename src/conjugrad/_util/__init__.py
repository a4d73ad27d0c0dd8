"""Checks of arguments, the thread policy and optional extras."""
