"""Benchmarks of conjugrad against its peers. Run them from the repository's root."""
