"""Intervals and paired tests, as arithmetic on arrays."""
