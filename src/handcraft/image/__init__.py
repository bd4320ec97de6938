"""Pixel operations: the array boundary, grey, resizing and integral images."""
