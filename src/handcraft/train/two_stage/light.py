"""The light under which the stages see their examples."""

import numpy as np

from handcraft.image.planes import NEUTRAL
from handcraft.kernels.buffers import Array
from handcraft.train.detect.positives import relight

_DIMMED, _GAINS = 0.15, (0.35, 0.8)


def varied_light(patches: Array, random: np.random.Generator) -> Array:
    """As `relight`, and a few also underexposed, by up to a stop and a half."""
    relit = relight(patches, random)
    chosen = np.flatnonzero(random.random(len(relit)) < _DIMMED)
    black = np.array([0, NEUTRAL, NEUTRAL], np.float32)[: relit.shape[1], None, None]
    gains = random.uniform(*_GAINS, (len(chosen), 1, 1, 1)).astype(np.float32)
    relit[chosen] = (relit[chosen] - black) * gains + (black + 0.5)
    return relit
