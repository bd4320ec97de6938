"""Finding the blank ends of a line scan, where the camera sees past the cloth."""

import numpy as np

from handcraft.anomaly.columns import PLACE
from handcraft.kernels.buffers import Array

SELVEDGE = 3  # places beside a margin that go with it: the cloth's edge is never straight
LEAST_CLOTH = 4  # one part in so many. With less, nothing is cut off, so that a blank frame is judged.


def between_margins(grey: Array) -> tuple[slice, slice]:
    """The rows and columns to judge, of an image whose sides are multiples of PLACE.

    A band across the scan is blank if it is under half as rough as the scan's middle, for its brightness.
    """
    if len(grey) > grey.shape[1]:
        return between_margins(grey.T)[::-1]
    upper, lower = grey[::4], grey[2::4]
    roughs, lights = (
        values.sum(axis=0, dtype=np.int32).reshape(-1, PLACE).sum(axis=1)
        for values in (np.maximum(upper, lower) - np.minimum(upper, lower), upper)
    )
    count = len(roughs)
    rough, light = (int(each[count // 4 : count - count // 4].mean()) for each in (roughs, lights))
    filled = 4 * roughs * light >= rough * np.maximum(2 * lights, light)
    before, after = (int(ends.argmax()) for ends in (filled, filled[::-1]))
    start, stop = before + SELVEDGE * (before > 0), count - after - SELVEDGE * (after > 0)
    if stop - start < max(count // LEAST_CLOTH, 2):
        start, stop = 0, count
    return slice(0, len(grey)), slice(PLACE * start, PLACE * stop)
