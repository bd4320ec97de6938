"""What a rough bank can decide: which images are gross strays, and which mirror images are as good as real."""

import itertools
from collections.abc import Sequence

import numpy as np

from handcraft.anomaly.products import Nearest
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.train.anomaly.banks import draw_patches, principal_axes
from handcraft.train.anomaly.coreset import choose_coreset
from handcraft.train.anomaly.lessons import Lesson, Shot, lesson_patches
from handcraft.train.anomaly.scene import RIGID, Scene
from handcraft.train.anomaly.threshold import centre_and_spread, strays
from handcraft.train.anomaly.variants import UNMIRRORED, Mirror, mirrored

Random = np.random.Generator


class RoughBank:
    """A quick bank of the second octave alone, for decisions that come before the real ones."""

    def __init__(self, scene: Scene, shots: Sequence[Shot], random: Random) -> None:
        self._framing = scene.framing
        drawn = draw_patches(
            [Lesson(scene.framing.cells(shot.planes), 0) for shot in shots], 1, 12000 // len(shots), random
        )
        self._projection = principal_axes(drawn.rows[:4000].astype(np.float32), scene.stride)
        points = self._projection(drawn.rows, drawn.places)
        self._nearest = Nearest(points[choose_coreset(points, 1024, random)])

    def distances(self, planes: Array) -> tuple[float, float]:
        """The mean distance of a view's patches, and that of its farthest hundredth."""
        points = self._projection(*lesson_patches(Lesson(self._framing.cells(planes), 0), 1))
        distances = np.sort(np.sqrt(self._nearest(points)[1]))
        return distances.mean(), distances[-len(distances) // 100 :].mean()


def _halves(shots: Sequence[Shot], most: int, random: Random) -> list[list[Shot]]:
    shots = [shots[index] for index in random.permutation(len(shots))]
    return [[shot for shot in shots if shot.fold % 2 == side][:most] for side in (0, 1)]


def gross_strays(scene: Scene, shots: Sequence[Shot], random: Random) -> Array:
    """The numbers of images that are nothing like the others, such as black frames, and would distort all learning."""
    if not all(halves := _halves(shots, 100, random)):
        return np.zeros(0, int)
    banks = [RoughBank(scene, half, random) for half in halves[::-1]]
    images, owners = np.unique([shot.image for shot in shots], return_inverse=True)
    distances = np.array(parallel_map(lambda shot: banks[shot.fold % 2].distances(shot.planes)[1], shots))
    sides, peaks = np.array([shot.fold % 2 for shot in shots]), np.zeros(len(images))
    np.maximum.at(
        peaks, owners, distances / np.array([np.median(distances[sides == side]) + 1 for side in (0, 1)])[sides]
    )
    centre, spread = centre_and_spread(peaks)
    return np.asarray(images[strays((peaks - centre) / max(spread, 0.22))])


def allowed_mirrors(scene: Scene, shots: Sequence[Shot], random: Random) -> list[Mirror]:
    """Those after which good images are no stranger to each other than before. They multiply the images."""
    known, new = _halves(shots, 12, random)
    if scene.agreement >= RIGID or not known or not new:
        return [UNMIRRORED]
    bank = RoughBank(scene, known, random)
    square = all(shot.planes.shape[1] == shot.planes.shape[2] for shot in shots) or not scene.framing.stretches
    mirrors = list(itertools.product((False, True), (False, True), (False, True)[: 1 + square]))
    found = parallel_map(
        lambda mirror: np.mean([bank.distances(mirrored(shot.planes, mirror)) for shot in new], 0), mirrors
    )
    return [mirror for mirror, own in zip(mirrors, found, strict=True) if (own <= (1.03, 1.06) * found[0]).all()]
