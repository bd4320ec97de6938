"""Colour histograms."""
