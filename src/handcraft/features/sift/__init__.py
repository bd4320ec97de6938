"""SIFT, on a grid and at keypoints."""
