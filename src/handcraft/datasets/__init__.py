"""Labelled images in any format, read into one `Dataset`."""
