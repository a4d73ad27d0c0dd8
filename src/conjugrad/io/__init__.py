"""Saving, loading and export. They read the fitted state, and know no estimator."""
