"""handcraft against its peers. Each module `rows_*.py` has `rows()`, which yields `Row`s."""
