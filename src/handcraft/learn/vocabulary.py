"""Fitting k-means, Gaussian mixtures and principal axes. Work is cut into fixed chunks, so threads change nothing."""

import numpy as np
from threadpoolctl import threadpool_limits

from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_stream
from handcraft.learn.assignment import Assigner

_CHUNK = 8192
_ROUNDS = 20
_SEEDING_POINTS = 16  # for each word
_SETTLED = 1e-5  # of the points' variance
_VARIANCE_FLOOR = 0.01  # of the points' own: identical points, such as flat patches, would give none
_WHITENING_FLOOR = 1e-4  # of the largest variance


def kmeans(points: Array, words: int, random: np.random.Generator) -> Array:
    """k-means centres (words, length), by Lloyd's rounds from a k-means++ start."""
    some = points[random.permutation(len(points))[: _SEEDING_POINTS * words]]
    centres, spread = _spread_out(some, words, random), some.var(axis=0).sum()
    for _ in range(_ROUNDS):
        counts, sums = _tally(Assigner.nearest(centres), points)
        before, centres = centres, np.where(counts > 0, sums / np.maximum(counts, 1), centres).astype(np.float32)
        if np.square(centres - before).sum() <= _SETTLED * spread * words:
            break
    return centres


def fit_mixture(points: Array, words: int, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """The weights, means and variances of diagonal Gaussians, by expectation-maximisation from k-means."""
    means, overall = kmeans(points, words, random), points.var(axis=0, dtype=float)
    floor = _VARIANCE_FLOOR * np.maximum(overall, _VARIANCE_FLOOR * overall.mean()) + 1e-8
    weights, variances = np.full(words, 1 / words), np.full(means.shape, floor.mean())
    for _ in range(_ROUNDS):
        counts, sums = _tally(Assigner.mixture(weights, means, variances), points)
        first, second = np.hsplit(sums / np.maximum(counts, 1e-9), 2)
        means = np.where(counts > 0, first, means)
        variances = np.maximum(second - first**2, floor)
        weights = (counts[:, 0] + 1) / (counts.sum() + words)
    return weights, means, variances


def fit_axes(points: Array, dimensions: int, *, whiten: bool) -> tuple[Array, Array]:
    """The mean, and the principal axes as columns. `whiten` scales them to give each output a variance of 1."""
    mean = points.mean(axis=0, dtype=float).astype(np.float32)
    count, length = points.shape
    with threadpool_limits(1):  # BLAS rounds differently for each number of threads
        if count >= length:
            scatter = sum(_products(points[rows] - mean) for rows in chunks(count, _CHUNK))
        else:  # long vectors: the same eigenvalues, from the smaller matrix
            scatter = sum(_products((points[:, part] - mean[part]).T) for part in chunks(length, _CHUNK))
        energies, axes = np.linalg.eigh(scatter)
        energies, axes = energies[::-1][:dimensions], axes[:, ::-1][:, :dimensions]
        if count < length:
            axes = np.vstack([(points[:, part] - mean[part]).T @ axes for part in chunks(length, _CHUNK)])
            axes *= (energies > 1e-6 * energies[0]) / np.maximum(np.linalg.norm(axes, axis=0), 1e-30)
    axes = axes * np.sign(axes[abs(axes).argmax(axis=0), np.arange(dimensions)])
    if whiten:
        axes /= np.sqrt(np.maximum(energies, _WHITENING_FLOOR * energies[0]) / max(count - 1, 1) + 1e-12)
    return mean, axes


def _products(centred: Array) -> Array:
    return (centred.T @ centred).astype(float)


def _spread_out(points: Array, words: int, random: np.random.Generator) -> Array:
    """Points picked in turn, each with odds of its squared distance from those before."""
    picked, gaps = [0], np.full(len(points), np.inf)
    squares = np.einsum("ij,ij->i", points, points)
    for _ in range(words - 1):
        distances = squares + squares[picked[-1]] - 2 * np.einsum("ij,j->i", points, points[picked[-1]])
        gaps = np.clip(distances, 0, gaps)
        odds = gaps.cumsum()
        picked.append(int(odds.searchsorted(random.random() * odds[-1])))
    return points[picked]


def _tally(assigner: Assigner, points: Array) -> tuple[Array, Array]:
    counts = sums = np.zeros(1)
    for some_counts, some_sums in parallel_stream(
        lambda rows: assigner.tally(points[rows]), chunks(len(points), _CHUNK)
    ):
        counts, sums = counts + some_counts[0], sums + some_sums[0]
    return counts[:, None], sums
