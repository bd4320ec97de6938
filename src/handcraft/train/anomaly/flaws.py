"""Made-up flaws, drawn into good images: what a model is tuned on when no real ones are known."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from handcraft.image.planes import NEUTRAL
from handcraft.kernels.buffers import Array

Random = np.random.Generator
_VISIBLE = 0.06  # the least change that counts, as a share of the brightness
_THREADS = 0.3  # their share of a web's flaws


def add_flaw(planes: Array, places: Array, random: Random, *, web: bool = False) -> Array:
    """Draw one flaw into (1 or 3, height, width) planes, and give its mask. `places` is a grid of weights for where.

    A `web`, such as cloth or sheet under a line camera, also gets faint straight threads.
    """
    height, width = planes.shape[1:]
    mask = np.zeros((height, width), bool)
    running = np.cumsum(places, dtype=float)
    for _ in range(8):
        shape, paint = (_thread, _faint) if web and random.random() < _THREADS else _KINDS[random.integers(len(_KINDS))]
        cover = shape(random)
        row, column = divmod(int(running.searchsorted(random.random() * running[-1])), places.shape[1])
        top = int((row + random.random()) * height / places.shape[0]) - len(cover) // 2
        left = int((column + random.random()) * width / places.shape[1]) - len(cover) // 2
        cover = cover[max(-top, 0) : height - top, max(-left, 0) : width - left]
        rows, columns = (slice(max(at, 0), max(at, 0) + n) for at, n in zip((top, left), cover.shape, strict=True))
        before = planes[:, rows, columns].astype(np.float32)
        after = (before + cover * (paint(planes, before, (rows, columns), random) - before)).clip(0, 255)
        change = ndimage.uniform_filter(np.abs(after - before).sum(axis=0), 3)
        visible = change > max(_VISIBLE * (before[0].mean() + 40), 0.3 * change.max())
        if visible.sum() >= 12:
            planes[:, rows, columns], mask[rows, columns] = after + 0.5, visible
            break
    return mask


def transplant(source: Array, mask: Array, planes: Array, random: Random) -> Array:
    """Fade a known flaw from `source` into `planes`, more or less faintly, and give its mask there."""
    moved, (height, width) = np.zeros(planes.shape[1:], bool), planes.shape[1:]
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    top, left = max(rows[0] - 4, 0), max(columns[0] - 4, 0)
    window = slice(top, min(rows[-1] + 5, top + height)), slice(left, min(columns[-1] + 5, left + width))
    piece, inside = source[:, *window].astype(np.float32), mask[window]
    corner = []
    for start, length, whole, side in zip((top, left), inside.shape, mask.shape, (height, width), strict=True):
        at_edge = start == 0 or start + length >= whole  # a chip belongs there
        same = round(start / max(whole - length, 1) * (side - length))
        corner.append(random.integers(side - length + 1) if not at_edge else same)
    target = tuple(slice(at, at + length) for at, length in zip(corner, inside.shape, strict=True))
    before = planes[:, *target].astype(np.float32)
    around = ~inside if not inside.all() else inside
    piece[0] *= (before[0][around].mean() + 1) / (piece[0][around].mean() + 1)
    cover = ndimage.uniform_filter(ndimage.maximum_filter(inside, 3).astype(np.float32), 5) * random.uniform(0.6, 1)
    # Mixing two grains smooths them, which must not become the sign of a flaw.
    low, own_low = (ndimage.uniform_filter(each, (1, 15, 15)) for each in (piece, before))
    grain = (cover * (piece - low) + (1 - cover) * (before - own_low)) / np.hypot(cover, 1 - cover)
    planes[:, *target], moved[target] = (own_low + cover * (low - own_low) + grain + 0.5).clip(0, 255), inside
    return moved


def _between(random: Random, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def _noise(shape: tuple[int, ...], grain: float, random: Random) -> Array:
    coarse = random.standard_normal([int(side / grain) + 2 for side in shape], np.float32)
    return np.asarray(Image.fromarray(coarse).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _blob(radius: float, softness: float, random: Random) -> Array:
    y, x = np.ogrid[-(reach := int(1.6 * radius) + 2) : reach + 1, -reach : reach + 1]
    angle, narrow = random.uniform(0, np.pi), _between(random, 1, 3)
    along, across = x * np.cos(angle) + y * np.sin(angle), (y * np.cos(angle) - x * np.sin(angle)) * narrow
    inside = 1 - np.hypot(along, across) / radius + 0.2 * _noise(along.shape, max(radius / 2, 1.5), random)
    return (0.5 + inside / max(softness, 1.5 / radius)).clip(0, 1).astype(np.float32)


def _spot(random: Random) -> Array:
    return _blob(_between(random, 2.5, 9), 0.3, random)


def _piece(random: Random) -> Array:
    return _blob(_between(random, 6, 32), _between(random, 0.05, 0.5), random)


def _section(random: Random) -> Array:
    return _blob(_between(random, 25, 60), 0.1, random)


def _cloud(random: Random) -> Array:
    return _blob(_between(random, 10, 45), 0.8, random)


def _line(random: Random) -> Array:
    length, steps = _between(random, 20, 170), 16
    heading = random.uniform(0, np.pi) if random.random() < 0.7 else random.integers(2) * np.pi / 2
    turns = heading + _between(random, 0.02, 0.5) * (
        random.normal(size=steps) + 0.5 * random.normal(size=steps).cumsum()
    )
    path = np.cumsum(np.stack([np.cos(turns), np.sin(turns)], axis=1), axis=0) * length / steps
    side = int(length) + 9
    canvas = Image.new("L", (2 * side, 2 * side))
    points = 2 * (path - path[steps // 2]) + side
    ImageDraw.Draw(canvas).line(points.ravel().tolist(), 255, round(_between(random, 1.6, 8)), "curve")
    cover = np.asarray(canvas.reduce(2), np.float32) / 255
    return cover * (0.85 + 0.25 * _noise(cover.shape, 5, random)).clip(0, 1)


def _thread(random: Random) -> Array:
    """Along the web or across it."""
    y, x = np.ogrid[-(reach := int(_between(random, 30, 130))) : reach + 1, -reach : reach + 1]
    off = abs(y - np.float32(random.normal(0, 0.01)) * x - random.random())
    cover = (_between(random, 1.2, 4) / 2 + 0.5 - off).clip(0, 1).astype(np.float32)
    return cover if random.random() < 0.5 else cover.T


Window = tuple[slice, slice]


def _shaded(planes: Array, before: Array, window: Window, random: Random) -> Array:
    """Darker or lighter, with the surface showing through."""
    after, strength = before.copy(), _between(random, 0.2, 0.8)
    after[0] += strength * (-before[0] if random.random() < 0.6 else 0.6 * before[0] + 30)
    return after


def _faint(planes: Array, before: Array, window: Window, random: Random) -> Array:
    after = before.copy()
    after[0] *= 1 + random.choice((-1, 1)) * _between(random, 0.1, 0.3)
    return after


def _tinted(planes: Array, before: Array, window: Window, random: Random) -> Array:
    after = _shaded(planes, before, window, random)
    after[0] = (after[0] + before[0]) / 2
    after[1:] += random.normal(0, 0.07 * before[0].mean() + 4, (len(planes) - 1, 1, 1))
    return after


def _foreign(planes: Array, before: Array, window: Window, random: Random) -> Array:
    """Another material."""
    after = NEUTRAL + (before - NEUTRAL) * random.random()
    level = (before[0].mean() + 10) * _between(random, 0.3, 1.8)
    after[0] = level * (1 + _between(random, 0.03, 0.4) * _noise(before.shape[1:], _between(random, 1.5, 8), random))
    return after


def _moved(planes: Array, before: Array, window: Window, random: Random) -> Array:
    """What lies nearby: a dent or a bulge at an edge, a break in a pattern."""
    angle, reach = random.uniform(0, 2 * np.pi), _between(random, 0.12, 0.8) * max(before.shape[1:])
    steps = int(reach * np.sin(angle)), int(reach * np.cos(angle))
    rows, columns = (np.arange(part.start, part.stop) + step for part, step in zip(window, steps, strict=True))
    return planes.take(rows, 1, mode="clip").take(columns, 2, mode="clip")


def _turned(planes: Array, before: Array, window: Window, random: Random) -> Array:
    angle = random.uniform(25, 335)
    return np.stack([ndimage.rotate(plane, angle, reshape=False, order=1, mode="mirror") for plane in before])


def _worn(planes: Array, before: Array, window: Window, random: Random) -> Array:
    """Smoother or rougher."""
    if random.random() < 0.5:
        return ndimage.uniform_filter(before, (1, 7, 7))
    after = before.copy()
    after[0] *= 1 + _between(random, 0.12, 0.4) * _noise(before.shape[1:], _between(random, 1.5, 5), random)
    return after


_KINDS: list[tuple[Callable[[Random], Array], Callable[[Array, Array, Window, Random], Array]]] = [
    (_line, _shaded),
    (_line, _shaded),
    (_line, _foreign),
    (_spot, _shaded),
    (_spot, _foreign),
    (_cloud, _shaded),
    (_piece, _tinted),
    (_piece, _foreign),
    (_piece, _moved),
    (_piece, _moved),
    (_piece, _turned),
    (_piece, _worn),
    (_section, _moved),
]
