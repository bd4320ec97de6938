"""Sliding a scorer over a pyramid, and turning its hits into boxes."""
