"""Training from single examples: edge points, pyramid depth and symmetry."""
