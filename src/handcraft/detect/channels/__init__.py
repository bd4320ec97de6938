"""Boosted trees on aggregated channels."""
