"""Heat maps: red for positive values and blue for negative ones."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageTransform

from handcraft.detect.geometry import box_corners
from handcraft.kernels.buffers import Array
from handcraft.report.draw import draw_outline
from handcraft.report.panels import Panel, Row, cropped, fitted, lay_out

_RED, _BLUE = (225, 30, 20), (20, 90, 230)
_SIDE = 360


def tinted(ground: Image.Image, values: Array, limit: float | None = None) -> Image.Image:
    """`values` stretched over a grey copy of `ground`, at their strongest from `limit` on."""
    shares = (values / max(limit or abs(values).max(), 1e-12)).astype(np.float32)
    shares = np.asarray(Image.fromarray(shares).resize(ground.size, Image.Resampling.NEAREST))[..., None]
    cover, grey = 0.8 * abs(shares).clip(0, 1), np.asarray(ground.convert("L"))[..., None]
    return Image.fromarray((grey * (1 - cover) + cover * np.where(shares > 0, _RED, _BLUE)).astype(np.uint8))


def draw_evidence(
    pixels: Array, region: Sequence[float], heat: Array, lines: Sequence[str], corners: Array | None = None
) -> Image.Image:
    """`heat` covers the turned rectangle `corners` if there is one, and else `region`."""
    part = fitted(cropped(pixels, region) if corners is None else _straightened(pixels, corners), _SIDE)
    panels = [Panel(part, "what was judged"), Panel(tinted(part, heat), "red: for; blue: against")]
    if corners is not None or tuple(map(round, region)) != (0, 0, *pixels.shape[1::-1]):
        whole = fitted(pixels, _SIDE * 4 // 3)
        outline = box_corners(np.array([region]))[0] if corners is None else corners
        scaled = outline * max(whole.size) / max(pixels.shape[:2])
        draw_outline(ImageDraw.Draw(whole), scaled, "#ffd600", 2, arrow=corners is not None)
        panels.insert(0, Panel(whole, "the image"))
    return lay_out([*map(Row, lines[:-1]), Row(lines[-1], panels)])


def _straightened(pixels: Array, corners: Array) -> Image.Image:
    width, height = (max(round(np.hypot(*(corners[end] - corners[0]))), 1) for end in (1, 3))
    quad = ImageTransform.QuadTransform(corners[[0, 3, 2, 1]].ravel().tolist())
    return Image.fromarray(pixels).transform((width, height), quad, resample=Image.Resampling.BICUBIC)
