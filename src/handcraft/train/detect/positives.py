"""Many positives from few boxes: each is flipped, moved, scaled, turned, relit and now and then cut short."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from handcraft.detect.template import OVERHANG
from handcraft.image.planes import NEUTRAL
from handcraft.kernels.buffers import Array, frozen, round_up
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import convert, load, maximum, minimum, ramp, store
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.train.detect.objects import Objects
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.views import View

_CUT_SHORT = 0.05  # the share of positives that an image's edge seems to cross
_NOISE_TABLE = 1 << 16


class Jitter(NamedTuple):
    shift: float  # at most, in the window's pixels
    scale: float  # at most, as a logarithm
    angle: float  # the standard deviation, in degrees
    stretch: float  # the standard deviation of the aspect ratio's logarithm


class Poses(NamedTuple):
    objects: Objects
    linear: Array  # (n, 2, 2), as `WindowLayout.maps` takes it
    shift: Array


def draw_poses(view: View, objects: Objects, count: int, jitter: Jitter, random: np.random.Generator) -> Poses:
    chosen = objects.take(((np.arange(count) + random.random()) * len(objects.boxes) / count).astype(int))
    angles = (
        random.uniform(-np.pi, np.pi, count)
        if view.frame.turning
        else np.radians(random.normal(view.tilt, jitter.angle, count))
    )
    turns = np.stack([np.cos(angles), -np.sin(angles), np.sin(angles), np.cos(angles)], axis=1).reshape(-1, 2, 2)
    scales = random.uniform(-jitter.scale, jitter.scale, (count, 1)) + random.normal(
        0, jitter.stretch / 2, (count, 1)
    ) * [1, -1]
    linear = view.symmetries[random.integers(len(view.symmetries), size=count)] @ turns * np.exp(scales)[:, None]
    return Poses(chosen, linear, random.uniform(-jitter.shift, jitter.shift, (count, 2)))


def cut_positives(view: View, poses: Poses, scenes: Scenes, margin: int, random: np.random.Generator) -> Array:
    """(n, planes, rows, columns) patches of the window and a margin."""
    maps = view.frame.maps(poses.objects.boxes, margin + 1, poses.linear, poses.shift)
    patches = poses.objects.cut(scenes, maps, view.frame.patch_size(margin + 1))
    relit = relight(patches, random)
    for index in np.flatnonzero(random.random(len(relit)) < _CUT_SHORT):
        side = int(random.integers(4))
        turned = np.rot90(relit[index], side, (1, 2))
        hidden = random.uniform(0, OVERHANG) * view.frame.object[1 - side % 2]
        edge = max(0, round(margin + view.frame.box[1 - side % 2] + hidden))
        turned[:, :edge] = turned[:, edge : edge + 1]
    return relit


def relight(patches: Array, random: np.random.Generator) -> Array:
    """The patches less their outermost pixels, as other lamps, lenses and sensors might have given them."""
    count, planes, height, width = patches.shape
    gain = np.exp(random.normal(-0.1, 0.25, count))
    settings: list[Any] = [
        random.uniform(-0.8, 1.0, count),  # sharpening, or blur
        np.clip(random.normal(0, 0.3, count), -0.9, 0.9) / 255,  # a bend like gamma's
        gain,
        gain * random.normal(0, 0.25, count) / width,  # a lamp to one side
        gain * random.normal(0, 0.2, count) / height,
        (1 - gain) * random.uniform(0, 1, count) * patches[:, 0, ::4, ::4].mean(axis=(1, 2)),  # haze
        np.maximum(random.normal(0, 4, count), 0),  # noise
        random.integers(_NOISE_TABLE, size=count),
        gain * np.exp(random.normal(0, 0.15, count)),  # saturation
        *random.normal(0, 2.5, (2, count)),  # a colour cast
    ]
    table = frozen(np.transpose(settings), np.float32)
    noise = _noise(round_up(height * width + 8, _NOISE_TABLE) + _NOISE_TABLE)
    relit = np.empty((count, planes, height - 2, width - 2), np.uint8)

    def fill(part: slice) -> None:
        source, target = np.append(patches[part], np.zeros(8, np.uint8)), np.empty(relit[part].size + 8, np.uint8)
        _relight(source, (planes, height, width), table[part], noise, target)
        relit[part] = target[:-8].reshape(relit[part].shape)

    parallel_map(fill, chunks(count, 1024))
    return relit


@cache
def _noise(length: int) -> Array:
    """Each patch takes its own stretch of it."""
    return frozen(np.random.default_rng(0).standard_normal(length, np.float32))


@kernel
def _relight(source: Array, shape: tuple[int, int, int], settings: Array, noise: Array, target: Array) -> None:
    planes, height, width = shape
    for image in range(len(settings) * planes):
        index, plane = divmod(image, planes)
        sharpen, bend, gain, across, down, haze, grain, offset, saturation = settings[index, :9]
        for y in range(1, height - 1):
            for x in range(1, width - 1, 8):
                here = (image * height + y) * width + x
                value = convert(load(source, here, 8), np.float32)
                if plane:
                    value = (value - NEUTRAL) * saturation + (NEUTRAL + settings[index, 8 + plane])
                else:
                    around = convert(load(source, here - 1, 8), np.int32) + convert(load(source, here + 1, 8), np.int32)
                    around += convert(load(source, here - width, 8), np.int32) + convert(
                        load(source, here + width, 8), np.int32
                    )
                    value += (value - convert(around, np.float32) * 0.25) * sharpen
                    value += value * (255 - value) * bend
                    lamp = (ramp(np.float32, 8) + (x - width / 2)) * across + (gain + (y - height / 2) * down)
                    value = value * lamp + haze + load(noise, int(offset) + y * width + x, 8) * grain
                rounded = convert(convert(minimum(maximum(value + 0.5, 0), 255), np.int32), np.uint8)
                store(target, (image * (height - 2) + y - 1) * (width - 2) + x - 1, rounded)
