"""How long work, such as training or indexing, reports what it does."""

import time
from collections.abc import Sequence

from handcraft.core.errors import HandcraftError


class Progress:
    """Reports nothing. Override these to show a run; they may be called from any thread.

    Example:
        >>> class Printed(hc.Progress):
        ...     def note(self, message):
        ...         print(message)
        >>> model = hc.train_classifier("boards", progress=Printed())
    """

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


class Countdown:
    """Statuses that say how long is left, from the time that the share of the work done so far has taken."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._start = progress, time.monotonic()

    def status(self, message: str, done: float) -> None:
        left = (time.monotonic() - self._start) * (1 - done) / max(done, 1e-9)
        self._progress.status(f"{message}; about {left:.0f} s left" if done >= 0.1 else message)
