"""The edge points of an example on one level of its pyramid."""

import math

import numpy as np

from handcraft.detect.shape.levels import Stage
from handcraft.detect.shape.probe import CONTRAST, OFFSET, SLANT, measure
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel

FAINTEST = 1.0  # grey levels a pixel
_WEAK = 0.2  # of the contrast of the strong edges
_MOST_CANDIDATES = 8192
_AS_IT_LIES = np.array([[0.0, 0, 0, 1, 1]])


def noise_of(grey: Array, allowed: Array) -> float:
    """The contrast, in grey levels a pixel, that noise alone seldom reaches."""
    step = 1 + math.isqrt(grey.size) // 256
    rows = grey[:-1:step].astype(np.int16) - grey[1::step]
    twists = abs(rows[:, :-1:step] - rows[:, 1::step])[allowed[:-1:step, :-1:step]]
    return 0.65 * float(np.median(twists)) if twists.size else 0.0


def level_edges(image: Array, allowed: Array, noise: float) -> tuple[Array, int]:
    """`edge_points`, for an `allowed` that covers the image."""
    rows, columns = np.flatnonzero(allowed.any(axis=1)), np.flatnonzero(allowed.any(axis=0))
    return edge_points(
        image, allowed[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], (columns[0], rows[0]), noise
    )


def edge_points(image: Array, allowed: Array, corner: tuple[int, int], noise: float) -> tuple[Array, int]:
    """(n, 5) points (see `ShapeTemplate`) in the image's coordinates, and the length of the edges that they sample.

    `allowed` marks the pixels, from `corner` on, that may hold one. They lie at least three from the image's border.
    """
    left, top = corner
    window = image[top - 3 : top + allowed.shape[0] + 3, left - 3 : left + allowed.shape[1] + 3].astype(np.int16)
    window = window[:-2] + 2 * window[1:-1] + window[2:]
    window = window[:, :-2] + 2 * window[:, 1:-1] + window[:, 2:]
    gx, gy = window[1:-1, 2:] - window[1:-1, :-2], window[2:, 1:-1] - window[:-2, 1:-1]
    contrasts = np.zeros(allowed.shape, np.float32)
    _thin(frozen(gx), frozen(gy), frozen(allowed), max(FAINTEST, noise), contrasts)
    rows, columns = (contrasts > 0).nonzero()
    if not len(rows):
        return np.zeros((0, 5), np.float32), 0
    values = contrasts[rows, columns]
    # The strong edges are those of an outline's length, however many faint ones there are.
    strong = np.sort(values)[-min(max(sum(allowed.shape) // 4, 1), len(values) // 4 + 1)]
    chosen = (values >= _WEAK * strong).nonzero()[0]
    length = len(chosen)
    # Shuffled, so that ties between equally far points do not favour the top of the part.
    chosen = np.random.default_rng(0).permutation(chosen)[:_MOST_CANDIDATES]
    rows, columns, values = rows[chosen], columns[chosen], values[chosen]
    normals = np.column_stack([gx[rows + 1, columns + 1], gy[rows + 1, columns + 1]]) / (32 * values[:, None])
    return _settled(image, np.column_stack([columns + left + 0.5, rows + top + 0.5, normals, values])), length


def _settled(image: Array, points: Array) -> Array:
    """Moved to where a probe finds their edges, so that the example matches itself exactly. Unsteady ones are left."""
    for _ in range(3):
        found = measure(Stage(image, points), _AS_IT_LIES, 1.5)[0]
        normals = (points[:, 2] + 1j * points[:, 3]) * (1 + 1j * found[SLANT]) / np.hypot(1, found[SLANT])
        places = points[:, :2] + points[:, 2:4] * found[OFFSET, :, None]
        kept = found[CONTRAST] > 0
        steady = ((abs(found[OFFSET]) < 0.1) & (abs(found[SLANT]) < 0.1))[kept]
        points = np.column_stack([places, normals.real, normals.imag, found[CONTRAST]])[kept]
    return np.asarray(points[steady], np.float32)


def spread(points: Array, count: int) -> Array:
    """At most `count` of the points, each the farthest from those before it. Strong edges get more."""
    order, gaps = np.zeros(min(count, len(points)), np.int64), np.full(len(points), 1e12, np.float32)
    weights = np.minimum(points[:, 4], np.quantile(points[:, 4], 0.8))
    _farthest(frozen(points[:, :4].T), frozen(weights, np.float32), gaps, order)
    return np.asarray(points[order])


@inline
def _square(gx: Array, gy: Array, row: int, column: int) -> int:
    return int(gx[row, column]) ** 2 + int(gy[row, column]) ** 2


@kernel
def _thin(gx: Array, gy: Array, allowed: Array, least: float, contrasts: Array) -> None:
    """Keep the gradients, given in 32nds with a border of one, that peak along the axis nearer to their direction."""
    for row in range(1, len(gx) - 1):
        for column in range(1, gx.shape[1] - 1):
            square = _square(gx, gy, row, column)
            if square >= (32 * least) ** 2 and allowed[row - 1, column - 1]:
                right = int(abs(gx[row, column]) >= abs(gy[row, column]))
                before = _square(gx, gy, row - 1 + right, column - right)
                if before <= square > _square(gx, gy, row + 1 - right, column + right):
                    contrasts[row - 1, column - 1] = np.sqrt(square) / 32


@kernel
def _farthest(points: Array, weights: Array, gaps: Array, order: Array) -> None:
    xs, ys, nxs, nys = points[0], points[1], points[2], points[3]
    last, keys = int(weights.argmax()), gaps.view(np.int32)  # positive floats sort as their bits do, which vectorises
    for place in range(len(order)):
        order[place] = last
        x, y, nx, ny = xs[last], ys[last], nxs[last], nys[last]
        for index in range(len(gaps)):
            dx, dy, dnx, dny = xs[index] - x, ys[index] - y, nxs[index] - nx, nys[index] - ny
            gaps[index] = min(gaps[index], (dx * dx + dy * dy + dnx * dnx + dny * dny) * weights[index])
        widest = np.int32(0)
        for index in range(len(keys)):
            widest = max(widest, keys[index])
        last = 0
        while keys[last] != widest:
            last += 1
