"""One file for each annotation format. Each yields raw records, and leaves checks and repairs to `checks`."""
