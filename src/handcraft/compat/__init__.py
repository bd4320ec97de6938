"""Other libraries' names and conventions, on our kernels."""
