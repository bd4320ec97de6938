"""What every evaluation keeps, so that it can be shown as a page."""

from dataclasses import dataclass, field
from typing import Any

from handcraft.core.files import PathLike


@dataclass(frozen=True, eq=False, kw_only=True)
class Reportable:
    model: Any = field(default=None, repr=False)
    data: str = ""  # the name of the set
    seconds: float | None = None  # the median for one image, without reading its file

    def save_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page: the figures, the worst mistakes, and what to try next."""
        from handcraft.report.page import save_page

        save_page(self, path)

    def _repr_html_(self) -> str:
        from handcraft.report.notebook import evaluation_html

        return evaluation_html(self)
