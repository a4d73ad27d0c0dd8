"""Trains networks on packed rows, for `train` and the estimators alike."""
