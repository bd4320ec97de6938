"""The twelve parameters of a `HOGDescriptor`, and its linear detector."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from handcraft.compat.opencv._arguments import integer, numbers, size
from handcraft.core.arguments import Pair, one_of, real_number
from handcraft.core.errors import HandcraftError
from handcraft.features.hog.grid import MAX_BINS, DalalTriggs
from handcraft.kernels.buffers import Array, frozen

MAX_SIDE = 1 << 15
MAX_LENGTH = 1 << 24  # of one window's descriptor
MAX_DENSITY = 512  # values for each pixel of an image; the default is 0.56
MAX_VALUES = 1 << 31  # of one call's result


class Svm(NamedTuple):
    listed: Array  # as it was given
    template: Array  # (values, block rows, block columns)
    bias: float


@dataclass(frozen=True)
class Parameters:
    """In OpenCV's names and order."""

    winSize: Pair = (64, 128)
    blockSize: Pair = (16, 16)
    blockStride: Pair = (8, 8)
    cellSize: Pair = (8, 8)
    nbins: int = 9
    derivAperture: int = 1
    winSigma: float = -1.0
    histogramNormType: int = 0
    L2HysThreshold: float = 0.2
    gammaCorrection: bool = False
    nlevels: int = 64
    signedGradient: bool = False

    def __post_init__(self) -> None:
        given = vars(self)
        given.update(
            {name: size(name, given[name], 1, MAX_SIDE) for name in NAMES[:4]},
            nbins=integer("nbins", self.nbins, 1, MAX_BINS),
            derivAperture=integer("derivAperture", self.derivAperture),
            winSigma=real_number("winSigma", self.winSigma, -math.inf),
            histogramNormType=integer("histogramNormType", self.histogramNormType),
            L2HysThreshold=real_number("L2HysThreshold", self.L2HysThreshold, 0),
            nlevels=integer("nlevels", self.nlevels, 1),
        )
        if 0 < self.winSigma < 0.01:
            raise HandcraftError(f"winSigma must be at least 0.01, or negative for the default, not {self.winSigma!r}")
        for name in ("gammaCorrection", "signedGradient"):
            one_of(name, given[name], (False, True))
            given[name] = bool(given[name])
        for window, block, stride, cell in zip(*(given[name] for name in NAMES[:4]), strict=True):
            if block % cell:
                raise HandcraftError(f"blockSize {self.blockSize} is not a whole number of cells of {self.cellSize}")
            if window < block or (window - block) % stride:
                raise HandcraftError(
                    f"winSize {self.winSize} must be blockSize {self.blockSize} "
                    f"plus a whole number of blockStride {self.blockStride}"
                )
        if math.prod(self.shape) > MAX_LENGTH or self.shape[2] > MAX_DENSITY * math.prod(self.blockStride):
            raise HandcraftError(
                f"these sizes give {math.prod(self.shape):,} values for each window and {self.shape[2]:,} for each "
                f"blockStride; the limits are {MAX_LENGTH:,} a window and {MAX_DENSITY} a pixel"
            )

    @property
    def sigma(self) -> float:
        return self.winSigma if self.winSigma > 0 else sum(self.blockSize) / 8

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """Of a descriptor: (block columns, block rows, values)."""
        across, down = ((self.winSize[axis] - self.blockSize[axis]) // self.blockStride[axis] + 1 for axis in (0, 1))
        return across, down, math.prod(self.blockSize) // math.prod(self.cellSize) * self.nbins

    @cached_property
    def blocks(self) -> DalalTriggs:
        sizes = self.blockSize, self.blockStride, self.cellSize
        return DalalTriggs(
            *sizes, self.nbins, self.sigma, self.L2HysThreshold, self.gammaCorrection, self.signedGradient
        )

    def svm(self, weights: Any) -> Svm | None:
        """One weight for each descriptor value, and perhaps a bias. No weights mean no detector."""
        listed, length = frozen(numbers("the SVM detector", weights).ravel(), np.float32), math.prod(self.shape)
        if not len(listed):
            return None
        if len(listed) not in (length, length + 1):
            raise HandcraftError(
                f"the SVM detector has {len(listed)} weights, but the {self.winSize[0]}x{self.winSize[1]} window needs "
                f"{length}, or {length + 1} with the bias"
            )
        return Svm(listed, frozen(listed[:length].reshape(self.shape).T), float(listed[length:].sum()))


NAMES = tuple(field.name for field in fields(Parameters))
