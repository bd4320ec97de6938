"""`HOGDescriptor.computeGradient`: each pixel's two votes, which the block kernels never store."""

import numpy as np

from handcraft.compat.opencv._hog_parameters import Parameters
from handcraft.compat.opencv._hog_windows import first_leftover, mirrored
from handcraft.core.arguments import Pair
from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array


def pixel_votes(pixels: Array, parameters: Parameters, before: Pair, after: Pair) -> tuple[Array, Array]:
    """float32 votes and their uint8 bins, both (rows, columns, 2), of the image with that padding."""
    if not pixels.size:
        raise HandcraftError("the image is empty")
    height, width = pixels.shape[:2]
    rows = mirrored(np.arange(-before[1] - 1, height + after[1] + 1), height)
    columns = mirrored(np.arange(-before[0] - 1, width + after[0] + 1), width)
    values = np.atleast_3d(pixels)[rows[:, None], columns].astype(np.float32)
    if parameters.gammaCorrection:
        values = np.sqrt(values)
    gradients = values[1:-1, 2:] - values[1:-1, :-2] + 1j * (values[2:, 1:-1] - values[:-2, 1:-1])
    leftover = gradients[:, first_leftover(gradients.shape[1]) :]
    leftover[...] = leftover[..., ::-1]
    strongest = (gradients.real**2 + gradients.imag**2).argmax(axis=2, keepdims=True)
    gradients = np.take_along_axis(gradients, strongest, axis=2)
    place = np.angle(gradients) * np.float32(parameters.nbins / (np.pi * (1 + parameters.signedGradient))) - 0.5
    lower = np.floor(place)
    votes = np.abs(gradients) * np.dstack([1 - (place - lower), place - lower])
    return votes.astype(np.float32), (np.dstack([lower, lower + 1]) % parameters.nbins).astype(np.uint8)
