"""Users' data: reading it, and holding it here or on a cluster."""
