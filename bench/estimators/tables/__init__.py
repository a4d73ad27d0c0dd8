"""The estimators beside boosted trees, on tables as people hold them."""
