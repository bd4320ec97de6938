"""The eight ways in which a camera may store an image."""

from typing import NamedTuple

from handcraft.kernels.buffers import Array


class Turn(NamedTuple):
    """What sets an image upright: rows may become columns, and then each runs forwards (1) or backwards (-1)."""

    swap: bool
    down: int
    across: int

    def apply(self, values: Array) -> Array:
        return (values.swapaxes(0, 1) if self.swap else values)[:: self.down, :: self.across]


_DIRECTIONS = (1, 1), (1, -1), (-1, -1), (-1, 1)
EXIF_TURNS = dict(enumerate((Turn(swap, *each) for swap in (False, True) for each in _DIRECTIONS), 1))
UPRIGHT = EXIF_TURNS[1]
