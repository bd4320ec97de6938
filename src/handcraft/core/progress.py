"""How long work, such as training or indexing, reports what it does."""

from collections.abc import Sequence

from handcraft.core.errors import HandcraftError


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


def checked_progress(progress: Progress | None) -> Progress:
    """The caller's, or one that reports nothing."""
    if not isinstance(progress, Progress | None):
        raise HandcraftError(f"progress must be an instance of a subclass of hc.Progress, not {progress!r}")
    return progress or Progress()
