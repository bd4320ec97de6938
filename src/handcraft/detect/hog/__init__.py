"""A linear template on HOG blocks."""
