"""Heat maps: red for positive values and blue for negative ones."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from handcraft.kernels.buffers import Array
from handcraft.report.panels import Panel, Row, cropped, fitted, lay_out

_RED, _BLUE = (225, 30, 20), (20, 90, 230)
_SIDE = 360


def tinted(ground: Image.Image, values: Array, limit: float | None = None) -> Image.Image:
    """`values` stretched over a grey copy of `ground`, at their strongest from `limit` on."""
    shares = (values / max(limit or abs(values).max(), 1e-12)).astype(np.float32)
    shares = np.asarray(Image.fromarray(shares).resize(ground.size, Image.Resampling.NEAREST))[..., None]
    cover, grey = 0.8 * abs(shares).clip(0, 1), np.asarray(ground.convert("L"))[..., None]
    return Image.fromarray((grey * (1 - cover) + cover * np.where(shares > 0, _RED, _BLUE)).astype(np.uint8))


def draw_evidence(pixels: Array, region: Sequence[float], heat: Array, lines: Sequence[str]) -> Image.Image:
    part = fitted(cropped(pixels, region), _SIDE)
    panels = [Panel(part, "what was judged"), Panel(tinted(part, heat), "red: for; blue: against")]
    if tuple(map(round, region)) != (0, 0, *pixels.shape[1::-1]):
        whole = fitted(pixels, _SIDE * 4 // 3)
        scale = max(whole.size) / max(pixels.shape[:2])
        ImageDraw.Draw(whole).rectangle([side * scale for side in region], outline="#ffd600", width=2)
        panels.insert(0, Panel(whole, "the image"))
    return lay_out([*map(Row, lines[:-1]), Row(lines[-1], panels)])
