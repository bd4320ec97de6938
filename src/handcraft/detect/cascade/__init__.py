"""Viola-Jones cascades: their description, their tables, and the scanner."""
