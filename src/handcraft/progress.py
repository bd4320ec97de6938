"""How long work, such as training or indexing, reports what it does."""

from collections.abc import Sequence


class Progress:
    """Reports nothing. Override these to show a run; they may be called from any thread."""

    def note(self, message: str) -> None:
        """Something found, decided or left out."""

    def status(self, message: str) -> None:
        """What is going on now. It replaces the last status."""

    def table(self, columns: Sequence[str]) -> None:
        """Start a table."""

    def row(self, cells: Sequence[str]) -> None:
        """Add a row to the table."""
