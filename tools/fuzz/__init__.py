"""A seeded fuzzer for handcraft's readers: `python -m tools.fuzz --help`."""
