"""A scorer's margin of one class over another, as a term for each value of the vector and a remainder.

Terms are measured from `blank`, the vector to which no place has contributed, and vanish where a value equals it. The
remainder is worked out from the scorer's own numbers, never as what the terms leave over. `sides` is 1 for the one
class and -1 for the other.
"""

from collections.abc import Callable

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import KernelMachine, Linear, Neighbours, Trees, compare, similarities

Split = tuple[Array, float]


def split_linear(scorer: Linear, vector: Array, blank: Array, sides: Array) -> Split:
    weights = sides @ scorer.weights
    return weights * (vector - blank), float(sides @ scorer.bias + weights @ blank)


def split_trees(trees: Trees, vector: Array, blank: Array, sides: Array) -> Split:
    """A node on the path credits its feature with the gap between the branch taken and the one that `blank` takes."""
    values, nodes, terms = trees.values @ sides, trees.roots, np.zeros(len(vector))
    remainder = values[nodes].sum()
    while len(nodes):
        features = trees.features[nodes]
        taken, otherwise = (
            trees.children[nodes, (each[features] > trees.thresholds[nodes]).astype(int)] for each in (vector, blank)
        )
        moved = taken != nodes
        np.add.at(terms, features[moved], (values[taken] - values[otherwise])[moved])
        remainder += (values[otherwise] - values[nodes])[moved].sum()
        nodes = taken[moved]
    return terms, float(remainder)


def split_neighbours(scorer: Neighbours, vector: Array, blank: Array, sides: Array) -> Split:
    """A difference of two distances is that of their squares, which is linear in the vector, over their sum."""
    classes, scaled = np.split(scorer.examples, scorer.starts[1:]), vector * scorer.scales
    own, other = (
        examples[np.square(examples - scaled).sum(axis=1).argmin()].astype(float)
        for examples in (classes[sides.argmax()], classes[sides.argmin()])
    )
    both = max(float(np.linalg.norm(scaled - own) + np.linalg.norm(scaled - other)), 1e-30)
    weights = 2 * (own - other) * scorer.scales / both
    return weights * (vector - blank), float((other @ other - own @ own) / both + weights @ blank)


def split_kernel(machine: KernelMachine, vector: Array, blank: Array, sides: Array) -> Split:
    """Both kernels add up what the histograms have in common, bin by bin."""
    weights, remainder, examples = sides @ machine.linear.weights, sides @ machine.linear.bias, machine.examples
    overlap: Callable[[Array, Array], Array] = np.minimum
    if machine.kernel == "chi-squared":
        # The distance is half of both masses less their overlap. Its exponential is replaced by the chord from the
        # mean distance, which is exact at each example's own.
        overlap, distances = _harmonic_means, compare(machine.kernel, vector, examples).astype(float)
        usual = float(similarities(machine.kernel, distances.mean(), machine.width))
        leads = (distances.mean() - distances) / machine.width
        chords = np.divide(np.expm1(leads), leads, out=np.ones_like(leads), where=leads != 0)
        remainder += usual * weights.sum()
        weights = usual * chords * weights
        weights -= weights.mean()
        remainder -= weights @ examples.sum(axis=1, dtype=float) / 2 / machine.width
    found, empty = (
        sum(weight * overlap(each, example) for weight, example in zip(weights / machine.width, examples, strict=True))
        for each in (vector, blank)
    )
    return np.subtract(found, empty), float(remainder + np.sum(empty))


def _harmonic_means(first: Array, second: Array) -> Array:
    return 2 * first * second / np.maximum(first + second, 1e-37)
