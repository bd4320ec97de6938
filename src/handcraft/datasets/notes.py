"""The one summary of what was repaired or left out."""

from handcraft.core.errors import HandcraftError

_NAMED = 5


class Notes:
    """Cases grouped by kind. Each kind becomes one line, with its count and its first few cases."""

    def __init__(self) -> None:
        self._cases: dict[str, list[str]] = {}

    def add(self, kind: str, case: object) -> None:
        self._cases.setdefault(kind, []).append(str(case))

    def lines(self) -> tuple[str, ...]:
        return tuple(f"{kind} ({len(cases)}): {first_few(cases)}" for kind, cases in self._cases.items())

    def error(self, message: str) -> HandcraftError:
        """An error that carries the notes, since they usually hold its cause."""
        return HandcraftError("\n  ".join((message, *self.lines())))


def first_few(cases: list[str]) -> str:
    return "; ".join(cases[:_NAMED]) + (f"; and {len(cases) - _NAMED} more" if len(cases) > _NAMED else "")
