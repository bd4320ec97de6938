"""Encoders: pooling an image's local descriptors into one vector, and shortening vectors."""
