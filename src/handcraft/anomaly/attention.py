"""How much each place counts. Dirt on a belt is no flaw of the part, so the background counts less than the part."""

from dataclasses import dataclass

import numpy as np

from handcraft.anomaly.bank import EVIDENCE
from handcraft.anomaly.cells import BRIGHTNESS
from handcraft.core.arguments import require
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked

COLOUR = slice(EVIDENCE + BRIGHTNESS, EVIDENCE + BRIGHTNESS + 3)  # of a column


@dataclass(frozen=True, eq=False)
class Attention(Checked):
    """In 255ths. A place gets `most` if it or a neighbour has the part's colour, and else `least`."""

    least: Array  # (rows, columns) uint8; full where the part always is, so that it is missed there
    most: Array  # the same; full where the part may be
    colour: Array  # (4,) int32: weights of a place's COLOUR and of 1, whose sum is positive on the part

    def __post_init__(self) -> None:
        require(len(grid := np.shape(self.least)) == 2, "its attention is damaged")
        self._freeze(least=(np.uint8, grid), most=(np.uint8, grid), colour=(np.int32, (4,)))

    def __call__(self, columns: Array) -> Array:
        near = columns[..., COLOUR] @ self.colour[:3] + self.colour[3] > 0
        for lines in (near, near.T):
            lines[1:] |= lines[:-1].copy()
            lines[:-1] |= lines[1:].copy()
        return np.where(near, self.most, self.least)
