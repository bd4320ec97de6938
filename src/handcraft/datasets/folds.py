"""Splitting for validation, so that no image is judged by a model that has seen its near-copy."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Sample
from handcraft.kernels.buffers import Array

FOLDS = 5
HELD_OUT = 0.2


def assign_folds(sources: Array, classes: Array, seed: int) -> Array:
    """Each image's fold. Large sources are placed first, each where its classes are scarcest."""
    owners = np.unique(sources, return_inverse=True)[1]
    counts = np.zeros((owners.max() + 1, classes.max() + 1))
    np.add.at(counts, (owners, classes), 1)
    shares = counts / counts.sum(axis=0)
    filled, folds = np.zeros((FOLDS, counts.shape[1])), np.zeros(len(counts), int)
    order = np.random.default_rng(seed).permutation(len(counts))
    for source in order[np.argsort(-shares[order].max(axis=1), kind="stable")]:
        lone = ((filled + shares[source] > 1 - 1e-9) & (shares[source] > 0)).any(axis=1)  # would hold a whole class
        folds[source] = np.lexsort((filled.sum(axis=1), (filled @ shares[source]).round(12), lone))[0]
        filled[folds[source]] += shares[source]
    if (filled > 1 - 1e-9).any():
        raise HandcraftError("the groups cannot be split so that every class is always trained on; use smaller groups")
    return np.unique(folds, return_inverse=True)[1][owners]


def hold_out(samples: Sequence[Sample], most: int, random: np.random.Generator) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples. Every class keeps at least half of its objects for training."""
    sources: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        sources[sample.source].append(sample)
    groups = list(sources.values())
    counts = [
        Counter(
            label
            for sample in group
            for label, ignored in zip(sample.labels, sample.ignored, strict=True)
            if not ignored
        )
        for group in groups
    ]
    totals: Counter[str] = sum(counts, Counter())
    taken: Counter[str] = Counter()
    held: list[Sample] = []
    wanted = min(HELD_OUT * len(samples), most)
    for index in random.permutation(len(groups)):
        needed = len(held) < wanted or any(not taken[label] for label in counts[index])
        fits = all(2 * (taken[label] + count) <= totals[label] for label, count in counts[index].items())
        if needed and fits and 2 * (len(held) + len(groups[index])) <= len(samples):
            held += groups[index]
            taken += counts[index]
    chosen = set(held)
    return [sample for sample in samples if sample not in chosen], [sample for sample in samples if sample in chosen]
