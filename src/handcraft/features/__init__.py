"""Features: each a frozen set of settings, and its kernels."""
