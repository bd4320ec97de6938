"""Turning a soft cascade instead of the image, so that all angles share one pyramid of channels.

Each cell moves to the nearest cell of its turned place, and each orientation channel to a neighbour.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.channels.compute import CELL
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.geometry import rotations
from handcraft.kernels.buffers import Array, frozen

ANGLE_STEP = 30  # degrees between the orientation channels
_ORIENTED = slice(4, 10)


class TurnedCells(NamedTuple):
    window: tuple[int, int]  # that holds the turned one, about the same centre
    places: Array  # in that window, of each cell of the level one, and of the cell past the last


@lru_cache(maxsize=64)
def turned_cells(shape: tuple[int, int, int], angle: int) -> TurnedCells:
    """For a window of (channels, rows, columns) and a multiple of `ANGLE_STEP`, anticlockwise."""
    channels, rows, columns = shape
    centres = np.indices((rows, columns)).reshape(2, -1)[::-1] - (np.array([[columns], [rows]]) - 1) / 2
    turned = (rotations(np.array([angle]))[0] @ centres).round(6)
    across, down = sides = np.rint(np.ptp(turned, axis=1)).astype(int) + 1
    x, y = np.floor(turned + sides[:, None] / 2).astype(int).clip(0, sides[:, None] - 1)
    order = np.arange(channels)
    order[_ORIENTED] = np.roll(order[_ORIENTED], angle // ANGLE_STEP)
    places = np.append((order[:, None] * down + y) * across + x, channels * down * across)
    return TurnedCells((CELL * int(across), CELL * int(down)), frozen(places))


def mirrored_cascade(cascade: SoftCascade) -> SoftCascade:
    """The cascade that gives an image's mirror image the scores that this one gives the image."""
    places = np.arange(np.prod(cascade.shape)).reshape(cascade.shape)[..., ::-1].copy()
    places[_ORIENTED] = np.roll(places[_ORIENTED][::-1], 1, axis=0)
    return replace(cascade, cells=np.append(places, places.size)[cascade.cells])


def turned_cascade(cascade: SoftCascade, angle: int) -> SoftCascade:
    window, places = turned_cells(cascade.shape, angle)
    return replace(cascade, window=window, cells=places[cascade.cells])
