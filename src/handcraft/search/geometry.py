"""The geometric check: how many keypoint matches agree on one change of viewpoint.

Each match proposes the shift, turn and scale that take its one frame to the other. Another match agrees if its own
turn and scale are near those, and it lands near where they put it. The slack grows with the distance between the two,
which leaves room for perspective and for solid objects. Every proposal is tried, so nothing is random.
"""

import math

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel, routine
from handcraft.kernels.lanes import at, convert, count_ones, lane, load, maximum, minimum, ramp, select, splat
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.search.keypoints import LANES, STEPS_PER_OCTAVE, Keypoints, KeypointTable

_FARTHEST = 36  # bits of 128
_RATIO = 0.9  # of the nearest signature's distance to the next one's
_MOST_TURN = 21  # 30 degrees
_MOST_SCALE = 10  # a factor of 1.5
_SLACK, _SLACK_PER_DISTANCE = 2.0, 0.3
_MOST_PROPOSALS = 64
_SLOT_BITS = 16
_NONE = 255 << _SLOT_BITS


def check_geometry(query: Keypoints, table: KeypointTable, images: Array) -> tuple[Array, Array]:
    """For each of `images`: the most matches with the query that agree with one other, and their zoom in octaves."""
    results, stored = np.zeros((len(images), 2), np.float32), (table.counts, table.signatures, table.frames)

    def check(share: slice) -> None:
        width = table.words.shape[1]
        work = np.empty(width, np.int64), np.empty((width, 6), np.int32)
        _check(query.signatures, query.frames, stored, frozen(images[share], np.int64), work, results[share])

    parallel_map(check, chunks(len(images), 16))
    return results[:, 0], results[:, 1]


@routine
def _match(query: Array, signatures: Array, image: int, count: int, partners: Array) -> None:
    """Give each stored keypoint its best partner in the query, as a distance above a slot number."""
    width = signatures.shape[2]
    for slot in range(count):
        partners[slot] = _NONE
    for point in range(query.shape[1]):
        best = second = splat(_NONE, np.int32, LANES)
        for start in range(0, count, LANES):
            low = load(signatures, 2 * image * width + start, LANES) ^ at(query, point)
            high = load(signatures, (2 * image + 1) * width + start, LANES) ^ at(query, query.shape[1] + point)
            slots = ramp(np.int32, LANES) + start
            keys = convert(count_ones(low) + count_ones(high), np.int32) << _SLOT_BITS | slots
            keys = select(slots < count, keys, _NONE)
            best, second = minimum(best, keys), minimum(second, maximum(best, keys))
        nearest = following = _NONE
        for index in range(LANES):
            following = min(following, lane(second, index), max(nearest, lane(best, index)))
            nearest = min(nearest, lane(best, index))
        distance, slot = nearest >> _SLOT_BITS, nearest & (1 << _SLOT_BITS) - 1
        if distance <= _FARTHEST and distance < _RATIO * (following >> _SLOT_BITS):
            partners[slot] = min(partners[slot], distance << _SLOT_BITS | point)


@routine
def _most_agreeing(matches: Array, count: int) -> tuple[int, float]:
    """Rows are x and y in the query, x and y in the other image, and the changes of size and angle."""
    most, zoom = 0, 0.0
    for proposal in range(min(count, _MOST_PROPOSALS)):
        growth, turn = matches[proposal, 4], matches[proposal, 5]
        scale = 2.0 ** (growth / STEPS_PER_OCTAVE)
        cosine, sine = scale * math.cos(turn * math.pi / 128), scale * math.sin(turn * math.pi / 128)
        agreeing, before, after = 0, 1.0, 1.0
        for other in range(count):
            if abs(matches[other, 4] - growth) > _MOST_SCALE:
                continue
            if abs((matches[other, 5] - turn + 128 & 255) - 128) > _MOST_TURN:
                continue
            x, y = matches[other, 0] - matches[proposal, 0], matches[other, 1] - matches[proposal, 1]
            u, v = matches[other, 2] - matches[proposal, 2], matches[other, 3] - matches[proposal, 3]
            error, reach = (cosine * x - sine * y - u) ** 2 + (sine * x + cosine * y - v) ** 2, u * u + v * v
            # A match in the same spot, such as the same blob at its second angle, confirms nothing.
            if reach > _SLACK**2 and error <= _SLACK**2 + _SLACK_PER_DISTANCE**2 * reach:
                agreeing, before, after = agreeing + 1, before + x * x + y * y, after + reach
        if agreeing > most:
            most, zoom = agreeing, math.log2(after / before) / 2
    return most, zoom


@kernel
def _check(
    query: Array,
    query_frames: Array,
    stored: tuple[Array, Array, Array],
    images: Array,
    work: tuple[Array, Array],
    results: Array,
) -> None:
    (counts, signatures, frames), (partners, matches) = stored, work
    for number in range(len(images)):
        image, found = images[number], 0
        _match(query, signatures, image, counts[image], partners)
        for slot in range(counts[image]):
            if partners[slot] != _NONE:
                point = partners[slot] & (1 << _SLOT_BITS) - 1
                for axis in range(2):
                    matches[found, axis] = query_frames[point, axis]
                    matches[found, 2 + axis] = frames[image, slot, axis]
                    change = np.int32(frames[image, slot, 2 + axis]) - np.int32(query_frames[point, 2 + axis])
                    matches[found, 4 + axis] = change
                found += 1
        results[number, 0], results[number, 1] = _most_agreeing(matches, found)
