"""Shape matching: the pose of a rigid part, from the edges of one example (Steger, 2002)."""
