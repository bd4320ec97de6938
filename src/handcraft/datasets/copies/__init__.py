"""Near-copies: recognising them, and grouping them."""
