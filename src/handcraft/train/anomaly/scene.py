"""What the images show, and so how to frame them: a texture, a part in a fixture, or one that lies anyhow."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from handcraft.anomaly.cells import BRIGHTNESS, USED
from handcraft.anomaly.framing import MOST_PIXELS, Framing, Size, cut_region, whole_places
from handcraft.anomaly.margins import between_margins
from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Sample
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.train.anomaly.alignment import fit_alignment
from handcraft.train.anomaly.part import level_rectangle, part_mask

PIECE = 512  # pixels to a side, at most
_SURVEYED = 20  # images
_AREA = 320 * 320  # of a view, unless it needs more
_COMPACT_AREA = 8000
_SHORT_SIDE = 256  # is never shrunk further
_KEPT_AREA = 1 << 21  # of the surveyed images
_WOBBLE = 12  # degrees that a part in a fixture may turn
_STEADY = 0.35  # the agreement from which places mean something
RIGID = 0.9  # and from which a part hardly varies
_PLAIN = 0.12  # the structure under which one image counts as a texture


class Scene(NamedTuple):
    framing: Framing
    agreement: float  # the share of the variation between patches that their place explains
    has_part: bool  # on a plain background
    compact: bool  # the model must fit a microcontroller

    def describe(self) -> str:
        framing = self.framing
        if framing.alignment and framing.alignment.turns:
            kind = "a part that lies anyhow, which is first aligned"
        elif framing.alignment:
            kind = "a part in a loose fixture, which is first aligned"
        elif self.agreement >= _STEADY:
            kind = "a part in a fixture"
        else:
            kind = "a part of no fixed shape" if self.has_part else "a texture"
        kind += " between blank margins, which are left out" * framing.margins
        position = "matters" if self.agreement >= _STEADY else "matters a little" if self.stride else "does not matter"
        width, height = framing.window or framing.size
        size = "full size" if framing.scale > 0.98 else f"{framing.scale:.0%} of its size"
        colour = "colour counts" if framing.colour else "it is grey"
        return f"Sees {kind}. Position {position}, and {colour}. Works at {size}: {width}x{height} pixels."

    @property
    def in_pieces(self) -> bool:
        """Whether it is learned from pieces of its views, so that long ones need no more memory."""
        return not self.framing.stretches and max(self.framing.size) > 1.5 * PIECE

    @property
    def stride(self) -> float:
        """The length of the view, in units of the spread of its patches."""
        return (
            0
            if self.agreement < 0.1 or self.in_pieces
            else float(np.interp(self.agreement, [0.1, 0.5, 0.8, 0.97], [0.5, 3, 3, 10]))
        )


def survey_scene(samples: Sequence[Sample], region: tuple[int, int, int, int] | None, compact: bool) -> Scene:
    chosen = [samples[index] for index in np.unique(np.linspace(0, len(samples) - 1, _SURVEYED).astype(int))]
    sizes = np.array([region[2:] if region else sample.size for sample in samples])
    source = (int(np.median(sizes[:, 0])), int(np.median(sizes[:, 1])))
    images = parallel_map(lambda sample: _kept(sample, region), chosen)
    colour = sum(image.ndim == 3 for image in images) > len(images) / 2
    framing = Framing(source, _scaled(source, _usual_scale(source)), stretches=True, colour=colour)
    views = [framing.view(image).planes for image in images]
    masks = [part_mask(view) for view in views]
    has_part = sum(mask is not None for mask in masks) >= 0.8 * len(masks)
    agreement, typical = _agreement(framing, views)
    margins = False
    if max(source) >= 6 * min(source):
        cloths = [view[:, *between_margins(view[0])] for view in views]
        height, width = np.min([cloth.shape[1:] for cloth in cloths], axis=0)
        # A line scan's margins and selvedges do not make it a part.
        if _agreement(framing, [cloth[:, :height, :width] for cloth in cloths])[0] < 0.8:
            agreement, has_part, margins = 0.0, False, (width, height) != framing.size
    scale = _working_scale(source, source, images[typical], agreement, compact)
    scene = Scene(replace(framing, size=_scaled(source, scale)), agreement, has_part, compact)
    if agreement < 0.97 or len(images) == 1:
        scene = _aligned(scene, images, typical, masks if has_part else [], framing.size)
    uniform = (sizes == source).all(axis=1).mean() >= 0.8
    fixed = scene.agreement >= _STEADY or (uniform and has_part)
    framing = replace(scene.framing, stretches=bool(fixed), margins=bool(margins and not fixed))
    means = [float(view[0].mean()) for view in (framing.view(image).planes for image in images)]
    dim, bright = np.quantile(means, [0.15, 0.85])
    lights = max(int(dim / 2), 1), min(int(bright * 2) + 1, 255)
    return scene._replace(framing=replace(framing, lights=lights, region=region))


def _kept(sample: Sample, region: tuple[int, int, int, int] | None) -> Array:
    try:
        pixels = cut_region(sample.pixels(), region)
    except HandcraftError as error:
        raise HandcraftError(f"{sample.name}: {error}") from None
    scale = math.sqrt(_KEPT_AREA / (len(pixels) * pixels.shape[1]))
    return smooth_resize(pixels, _scaled((pixels.shape[1], len(pixels)), scale)) if scale < 1 else pixels


def _scaled(size: Sequence[float], scale: float) -> Size:
    return whole_places(size[0] * scale), whole_places(size[1] * scale)


def _usual_scale(size: Sequence[float]) -> float:
    """Strips keep their detail: a line scan is many images end to end."""
    area = size[0] * size[1]
    strip = max(size) >= 2 * min(size)
    scale = max(math.sqrt(_AREA / area), (2 if max(size) >= 4 * min(size) else strip) * _SHORT_SIDE / min(size))
    return min(scale, 1, 0.95 * math.sqrt(MOST_PIXELS / area))


def _working_scale(judged: Sequence[float], source: Size, image: Array, agreement: float, compact: bool) -> float:
    """The usual scale, or a larger one for as long as shrinking would lose much of the picture's contrast."""
    if compact:
        return min(math.sqrt(_COMPACT_AREA / math.prod(judged)), 1)
    scale, grey = _usual_scale(judged), to_grey(image)
    most = min(math.sqrt((768**2 if agreement >= RIGID else 448**2) / math.prod(judged)), 1)
    while scale < most:
        again = smooth_resize(smooth_resize(grey, _scaled(source, scale)), (grey.shape[1], len(grey)))
        if (again[::2].astype(np.float32) - grey[::2]).var() < (0.01 if agreement >= RIGID else 0.15) * grey[::2].var():
            break
        scale = min(scale * 1.2, most)
    return min(scale, 0.95 * math.sqrt(MOST_PIXELS / math.prod(source)))


def _agreement(framing: Framing, views: Sequence[Array]) -> tuple[float, int]:
    """How well places explain the views, and which view is the most typical. Medians keep bad images out of it."""
    cells = np.array([framing.cells(view)[1][..., :USED] for view in views], np.float32)
    cells -= cells.mean(axis=(1, 2), keepdims=True)
    if len(views) == 1:  # a texture looks the same everywhere, once its grain is averaged away
        rows, columns = (max(side // 4, 1) for side in cells.shape[1:3])
        blocks = cells[0, : 4 * rows, : 4 * columns]
        coarse = blocks.reshape(rows, -1, *blocks.shape[1:]).mean(axis=1).reshape(rows, columns, -1, USED).mean(axis=2)
        level = float(framing.cells(views[0])[1][..., :BRIGHTNESS].mean())
        return float(coarse.std() > _PLAIN * level + 0.5), 0
    errors = np.square(cells - cells.mean(axis=0)).mean(axis=(1, 2, 3)) * len(views) / (len(views) - 1)
    total = max(float(np.median(np.square(cells).mean(axis=(1, 2, 3)))), 1e-6)
    return max(1 - float(np.median(errors)) / total, 0), int(errors.argmin())


def _aligned(scene: Scene, images: Sequence[Array], typical: int, masks: Sequence[Array | None], size: Size) -> Scene:
    """The scene with its part aligned, if that makes the images agree much better. `masks` are of views of `size`."""
    framing, lone = scene.framing, len(images) == 1
    home, window = np.array([*np.divide(framing.size, 2), 0]), framing.size
    if not masks and lone and scene.agreement < _STEADY:
        return scene
    if masks:
        rectangles = {number: level_rectangle(mask) for number, mask in enumerate(masks) if mask is not None}
        sides = np.array([rectangle[2] for rectangle in rectangles.values()])
        if typical not in rectangles or scene.agreement < _STEADY:
            typical = list(rectangles)[abs(sides - np.median(sides, axis=0)).sum(axis=1).argmin()]
        (centre, angle, _), largest = rectangles[typical], np.quantile(sides, 0.9, axis=0)
        judged = (largest + 0.25 * math.sqrt(largest.prod()) + 16) * np.divide(framing.source, size).mean()
        judged = np.minimum(judged, max(framing.source)) if scene.agreement >= RIGID else judged
        scale = _working_scale(judged, framing.source, images[typical], scene.agreement, scene.compact)
        framing, window = replace(framing, size=_scaled(framing.source, scale)), _scaled(judged, scale)
        home = np.array([*(np.divide(centre, size) * framing.size), angle])
    greys, best = [framing.view(image).planes[0] for image in images], scene
    for swing in (180 if masks else _WOBBLE,) if lone else (0, _WOBBLE, 180):
        alignment = fit_alignment(greys, typical, home, window, swing=swing, stands_out=bool(masks))
        if not masks and not alignment.template:  # nothing would find it
            continue
        aligned = replace(framing, alignment=alignment, window=window)
        agreement = 1 if lone else _agreement(aligned, [aligned.view(image).planes for image in images])[0]
        if lone or (agreement >= _STEADY and 1 - agreement < 0.75 * (1 - best.agreement)):
            best = scene._replace(framing=aligned, agreement=agreement)
        if swing and best.agreement >= RIGID:
            break
    return best
