"""The estimators beside other models."""
