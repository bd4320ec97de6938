"""Training the two-stage detector from crops, which show little or nothing around their objects."""
