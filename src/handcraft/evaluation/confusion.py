"""Counting which classes are taken for which."""

import numpy as np

from handcraft.kernels.buffers import Array


def confusion_matrix(truth: Array, predicted: Array, classes: int) -> Array:
    """A row for each true class, and a column for each predicted one."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def recalls_of(confusion: Array) -> Array:
    """The share of each class that was found, or 0 if it has no images."""
    return confusion.diagonal() / np.maximum(confusion.sum(axis=1), 1)
