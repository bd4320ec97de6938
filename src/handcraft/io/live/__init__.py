"""Cameras, pipes and network streams."""
