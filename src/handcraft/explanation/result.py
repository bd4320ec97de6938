"""What `explain` returns."""

from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from handcraft.core.files import PathLike
from handcraft.io.picture_writer import save_picture
from handcraft.kernels.buffers import Array
from handcraft.report.heat import draw_evidence


@dataclass(frozen=True, eq=False)
class Explanation:
    """`heat.sum() + base == total`. Positive values speak for `label`, and negative ones against it.

    Attributes:
        label: the class that is explained.
        score: from 0 to 1, as `detect` or `classify` gives it.
        total: the raw score that the evidence adds up to.
        base: the part of it that belongs to no place.
        region: x1 y1 x2 y2 of what was judged.
        heat: (rows, columns), the evidence on a grid that covers `region`.
        corners: (4, 2) of a turned object. `heat` then covers that rectangle, stood upright.

    Example:
        >>> why = hc.explain("face", "team.jpg")
        >>> why.save("why.png")
    """

    label: str
    score: float  # in 0..1, as `detect` or `classify` gives it; 0 where a detector has no candidate
    verdict: str
    total: float  # the raw score of a detector's window, or a classifier's log odds against the runner-up
    base: float  # the part of it that belongs to no place
    region: tuple[float, ...]  # x1 y1 x2 y2 of what was judged, which may reach beyond the image
    heat: Array = field(repr=False)  # a grid that covers `region`
    image: Array = field(repr=False)
    spread_base: bool = False  # `describe` and `draw` lay the base evenly over the map
    corners: Array | None = None  # (4, 2) of a turned object. `heat` then covers that rectangle, stood upright.

    def describe(self) -> list[str]:
        """The decision and its arithmetic, as lines of text."""
        gains, losses = self._shown.clip(min=0).sum(), self._shown.clip(max=0).sum()
        base = f"with the base of {self.base:+.2f} spread evenly" if self.spread_base else f"{self.base:+.2f} base"
        return [self.verdict, f"Raw score {self.total:.2f}: {gains:+.2f} for, {losses:+.2f} against, {base}"]

    def summary(self) -> dict[str, Any]:
        """Plain values, as `--json` prints them."""
        names = "label", "score", "verdict", "total", "base", "region"
        pose = {} if self.corners is None else {"corners": self.corners.round(3).tolist()}
        return {name: getattr(self, name) for name in names} | pose | {"heat": self.heat.round(6).tolist()}

    def draw(self) -> Image.Image:
        """The image, the part that was judged, and the heat map."""
        return draw_evidence(self.image, self.region, self._shown, self.describe(), self.corners)

    def save(self, path: PathLike) -> None:
        """Write that picture as a .png or .jpg file."""
        save_picture(self.draw(), path)

    @property
    def _shown(self) -> Array:
        return self.heat + self.spread_base * self.base / self.heat.size

    def _repr_png_(self) -> bytes | None:
        return self.draw()._repr_png_()
