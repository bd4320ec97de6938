"""Haar-like features."""
