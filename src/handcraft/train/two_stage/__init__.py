"""Training the two-stage detector."""
