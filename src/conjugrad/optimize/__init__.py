"""The minimiser of any smooth function. It knows nothing of networks."""
