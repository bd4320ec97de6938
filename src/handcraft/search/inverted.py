"""An inverted index of visual words with tf-idf weights, sharpened by Hamming embedding (Jégou, Douze and Schmid).

Two keypoints of one word vote for their image by the word's squared idf, and the more the closer their signatures are.
A query keypoint votes once for each image, so that a repeated pattern cannot drown the rest.
"""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, bits, count_ones, lane, load, lowest_bit, prefetch, put
from handcraft.search.keypoints import WORDS, Keypoints, KeypointTable

_LANES = 8
_REACH = 16  # bits of 64 by which signatures may differ
_CLOSENESS = frozen(np.exp(-((np.arange(_REACH + 1) / 8) ** 2)), np.float32)


class InvertedIndex:
    """For each word, the images that hold it, with half of each keypoint's signature. It is made in linear time."""

    def __init__(self, table: KeypointTable) -> None:
        total = int(table.counts.sum())
        starts, holders = np.zeros(WORDS + 2, np.int64), np.zeros(WORDS, np.int64)
        images, signatures = np.empty(total, np.int32), np.zeros(total + _LANES, np.uint64)
        _invert(table.counts, table.words, table.signatures, starts, holders, images, signatures)
        self._postings = frozen(starts), frozen(images), frozen(signatures)
        self._weights = frozen(np.log1p(len(table) / np.maximum(holders, 1)) ** 2, np.float32)
        masses = np.zeros(len(table), np.float32)
        _weigh(*self._postings[:2], self._weights, masses)
        self._norms = np.sqrt(np.maximum(masses, 1e-6))

    def similarities(self, query: Keypoints) -> Array:
        """The tf-idf cosine of every image with the query, in 0..1."""
        votes = np.zeros(len(self._norms), np.float32)
        _vote(query.words, query.signatures, self._postings, self._weights, _CLOSENESS, np.zeros_like(votes), votes)
        norm = np.sqrt(max(self._weights[query.words[:, 0]].sum(), 1e-6))
        return np.minimum(votes / (self._norms * norm), 1)


@kernel
def _invert(
    counts: Array, words: Array, signatures: Array, starts: Array, holders: Array, images: Array, kept: Array
) -> None:
    """A counting sort. Each word's cursor is the next word's start, and so ends in its place."""
    for image in range(len(counts)):
        for slot in range(counts[image]):
            starts[words[image, slot] + 2] += 1
    for word in range(2, len(starts)):
        starts[word] += starts[word - 1]
    for image in range(len(counts)):
        for slot in range(counts[image]):
            cursor = words[image, slot] + 1
            images[starts[cursor]], kept[starts[cursor]] = image, signatures[image, 0, slot]
            starts[cursor] += 1
    for word in range(len(holders)):
        for place in range(starts[word], starts[word + 1]):
            holders[word] += place == starts[word] or images[place] != images[place - 1]


@kernel
def _weigh(starts: Array, images: Array, weights: Array, masses: Array) -> None:
    for word in range(len(weights)):
        for place in range(starts[word], starts[word + 1]):
            masses[images[place]] += weights[word]


@kernel
def _vote(
    words: Array,
    signatures: Array,
    postings: tuple[Array, Array, Array],
    weights: Array,
    closeness: Array,
    voters: Array,
    votes: Array,
) -> None:
    starts, images, kept = postings
    for point in range(len(words)):
        signature = signatures[0, point]
        for visit in range(words.shape[1]):
            word = words[point, visit]
            ahead = starts[at(words, min(point * words.shape[1] + visit + 1, words.size - 1))] - starts[word]
            for start in range(starts[word], starts[word + 1], _LANES):
                prefetch(kept, start + ahead)  # the next word's list, which no processor could foresee
                distances = count_ones(load(kept, start, _LANES) ^ signature)
                close = bits(distances <= _REACH) & (1 << min(starts[word + 1] - start, _LANES)) - 1
                while close:
                    image, distance = at(images, start + lowest_bit(close)), lane(distances, lowest_bit(close))
                    close &= close - 1
                    if at(voters, image) != point + 1:
                        put(voters, image, point + 1)
                        put(votes, image, at(votes, image) + at(weights, word) * at(closeness, distance))
