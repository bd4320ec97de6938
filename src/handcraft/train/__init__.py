"""Training: from a data set to an immutable model."""
