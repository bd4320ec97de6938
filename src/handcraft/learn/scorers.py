"""Trained classifiers as flat arrays. Each turns rows of features into a score for every class."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import one_of, real_number, require, whole_number
from handcraft.features.distances import chi_squared, intersection
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked

KERNELS = {"chi-squared": chi_squared, "intersection": intersection}
MAX_TREES = 10_000
MAX_TREE_DEPTH = 2_000


class Scorer(Checked, ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of classes, and the length of a vector."""

    @abstractmethod
    def scores(self, vectors: Array) -> Array:
        """(n, classes) for float32 (n, length). Higher is likelier."""


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    """Any centring and scaling of the features is folded into these."""

    weights: Array  # (classes, length)
    bias: Array

    def __post_init__(self) -> None:
        classes, length = np.shape(self.weights)
        self._freeze(weights=(np.float32, (classes, length)), bias=(np.float32, (classes,)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.bias), self.weights.shape[1]

    def scores(self, vectors: Array) -> Array:
        return np.einsum("nd,cd->nc", vectors, self.weights) + self.bias  # einsum starts no threads


@dataclass(frozen=True, eq=False)
class Trees(Scorer):
    """The sum of the leaves reached. A leaf is its own child; other nodes come before their children."""

    length: int
    roots: Array
    features: Array
    thresholds: Array
    children: Array  # (nodes, 2): for values up to the threshold, and above it
    values: Array  # (nodes, classes)

    def __post_init__(self) -> None:
        nodes, classes = np.shape(self.values)
        self._freeze(
            roots=(np.int32, (np.size(self.roots),)),
            features=(np.int32, (nodes,)),
            thresholds=(np.float32, (nodes,)),
            children=(np.int32, (nodes, 2)),
            values=(np.float32, (nodes, classes)),
        )
        length = whole_number("length", self.length, 1)
        require(len(self.roots) and ((self.roots >= 0) & (self.roots < nodes)).all(), "a root is out of range")
        require(((self.features >= 0) & (self.features < length)).all(), "a tree's feature is out of range")
        onward = (self.children >= np.arange(nodes)[:, None]) & (self.children < nodes)
        require(onward.all(), "a tree's child is out of range")
        require(len(self.roots) <= min(nodes, MAX_TREES), f"it has more trees than nodes, or than {MAX_TREES:,}")
        require(not len(self._nodes_at(MAX_TREE_DEPTH)), f"a tree is more than {MAX_TREE_DEPTH:,} deep")

    def _nodes_at(self, depth: int) -> Array:
        nodes = self.roots
        while depth and len(nodes):
            children = self.children[nodes]
            nodes, depth = np.unique(children[children != nodes[:, None]]), depth - 1
        return nodes

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[1], self.length

    def scores(self, vectors: Array) -> Array:
        nodes = np.broadcast_to(self.roots, (len(vectors), len(self.roots)))
        while True:
            above = np.take_along_axis(vectors, self.features[nodes], axis=1) > self.thresholds[nodes]
            before, nodes = nodes, self.children[nodes, above.view(np.uint8)]
            if np.array_equal(before, nodes):
                return self.values[nodes].sum(axis=1)


@dataclass(frozen=True, eq=False)
class Neighbours(Scorer):
    """Minus the distance to each class's nearest example."""

    examples: Array  # (n, length), class by class, and already scaled
    starts: Array  # each class's first example
    scales: Array

    def __post_init__(self) -> None:
        count, length = np.shape(self.examples)
        self._freeze(
            examples=(np.float32, (count, length)),
            starts=(np.int64, (np.size(self.starts),)),
            scales=(np.float32, (length,)),
        )
        require((np.diff([-1, *self.starts, count]) > 0).all(), "a class has no examples")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), len(self.scales)

    def scores(self, vectors: Array) -> Array:
        gaps = (self.examples - vector for vector in vectors * self.scales)
        squares = np.array([np.einsum("ij,ij->i", gap, gap) for gap in gaps])
        return -np.sqrt(np.minimum.reduceat(squares, self.starts, axis=1).clip(max=np.finfo(np.float32).max))


@dataclass(frozen=True, eq=False)
class KernelMachine(Scorer):
    """A linear scorer of the similarities to some training histograms."""

    kernel: str
    width: float  # the distance or the similarity that counts as 1
    examples: Array
    linear: Linear

    def __post_init__(self) -> None:
        one_of("kernel", self.kernel, KERNELS)
        real_number("width", self.width, 1e-12, self._LARGEST)
        require(isinstance(self.linear, Linear), "its kernel machine has no weights")
        self._freeze(examples=(np.float32, (self.linear.shape[1], np.shape(self.examples)[1])))
        require((self.examples >= 0).all(), "its histograms hold negative values")

    @property
    def shape(self) -> tuple[int, int]:
        return self.linear.shape[0], self.examples.shape[1]

    def scores(self, vectors: Array) -> Array:
        return self.linear.scores(similarities(self.kernel, compare(self.kernel, vectors, self.examples), self.width))


def compare(kernel: str, first: Array, second: Array) -> Array:
    return np.asarray(KERNELS[kernel](first, second))


def similarities(kernel: str, compared: Array, width: float) -> Array:
    return np.exp(-compared / width) if kernel == "chi-squared" else compared / width


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=float)
    return odds / odds.sum(axis=-1, keepdims=True)


def decide(probabilities: Array, class_thresholds: Array) -> Array:
    """Each row's class: the one furthest past its own threshold, or else the likeliest."""
    excess = probabilities / np.maximum(class_thresholds, 1e-300)
    return np.where(excess.max(axis=-1) >= 1, excess.argmax(axis=-1), probabilities.argmax(axis=-1))
