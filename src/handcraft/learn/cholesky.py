"""Solving a positive definite system in its own memory, in float32.

NumPy's solver takes two copies in float64, and four times as long. Here nearly all the work is products of blocks,
during which other threads run.
"""

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks

_BLOCK = 96
_MARGIN = 1e-5  # of the diagonal: a guard against rounding, beside the caller's own regularisation


def solve_positive(system: Array, targets: Array) -> Array:
    """x for `system @ x = targets`. Only the lower triangle is read, and it is overwritten by its Cholesky factor."""
    system[np.diag_indices_from(system)] *= 1 + _MARGIN
    solved, blocks, inverses = targets.astype(np.float32), chunks(len(system), _BLOCK), []
    for block in blocks:
        done = slice(block.start)
        system[block.start :, block] -= system[block.start :, done] @ system[block, done].T
        inverses.append(np.linalg.inv(np.linalg.cholesky(system[block, block])))
        system[block.stop :, block] = system[block.stop :, block] @ inverses[-1].T
        solved[block] = inverses[-1] @ (solved[block] - system[block, done] @ solved[done])
    for block, inverse in zip(blocks[::-1], inverses[::-1], strict=True):
        solved[block] = inverse.T @ (solved[block] - system[block.stop :, block].T @ solved[block.stop :])
    return solved
