"""The parts of training a detector."""
