"""Learning algorithms: flat arrays in, flat arrays out."""
