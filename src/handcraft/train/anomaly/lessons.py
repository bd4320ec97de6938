"""The views that a model learns from: good ones as they are and varied, and ones with made-up or known flaws."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from handcraft.anomaly.bank import grid_places
from handcraft.anomaly.cells import PATCH, patches
from handcraft.anomaly.columns import PLACE
from handcraft.anomaly.framing import View
from handcraft.datasets.dataset import Sample
from handcraft.datasets.inspected import flaw_mask
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.train.anomaly.flaws import add_flaw, transplant
from handcraft.train.anomaly.part import part_mask
from handcraft.train.anomaly.scene import PIECE, Scene
from handcraft.train.anomaly.variants import Mirror, clipped, draw_shift, mirrored, relit, retaken, shifted

Random = np.random.Generator
_PIXELS = 20_000_000  # of each kind of lesson, which bounds time and memory
_FEW = 12  # images, under which their copies are also turned, blurred and noisy
_LESSONS = 240  # of each kind
_FLAWS = 6  # made up in 100,000 pixels
_MOVED = 0.5  # the share of known flaws' lessons that show them on a good image


class Shot(NamedTuple):
    """A view of a training image, or a piece of one."""

    planes: Array
    image: int  # its number
    fold: int
    part: Array | None = None  # see `part_mask`
    flaws: Array | None = None  # (height, width) bytes: 255 on a known flaw
    surround: float = 1  # the whole view's brightness against this piece's, since that sets the light


class Lesson(NamedTuple):
    cells: list[Array]
    fold: int
    cover: Array | None = None  # for each place, the share that is flawed; all 1 if it is not known where
    flaws: Array | None = None  # and the number of the made-up flaw there, from 1


def take_shots(scene: Scene, samples: Sequence[Sample], folds: Array, random: Random) -> list[Shot]:
    """Of as many of the samples as there is room for."""
    framing = scene.framing
    size = framing.window or framing.size
    area = math.prod(min(side, PIECE) for side in size) if scene.in_pieces else math.prod(size)
    room = max(min(_PIXELS // area, 200), 10)
    pieces = max(min(room // len(samples), math.ceil(math.prod(size) / area)), 1)

    def take(job: tuple[int, Random]) -> list[Shot]:
        sample, own = samples[job[0]], job[1]
        view, mask = framing.view(sample.pixels()), flaw_mask(sample)
        flaws = None if mask is None else _in_view(mask, view)
        shot = Shot(view.planes, job[0], int(folds[job[0]]), part_mask(view.planes) if scene.has_part else None, flaws)
        large = not framing.stretches and max(view.planes.shape) > 1.5 * PIECE
        return [_piece(shot, (number + own.random()) / pieces, own) for number in range(pieces)] if large else [shot]

    chosen = np.sort(random.permutation(len(samples))[:room]).tolist()
    return [
        shot for own in parallel_map(take, list(zip(chosen, random.spawn(len(chosen)), strict=True))) for shot in own
    ]


def _in_view(mask: Array, view: View) -> Array:
    """A thin flaw must not fall between the view's pixels."""
    step = max(int(np.hypot(*view.to_image[:, 0])), 1)
    shrunk = Image.fromarray(mask * np.uint8(255)).reduce(step)
    pose = (view.to_image / step).ravel().tolist()
    moved = shrunk.transform(view.planes.shape[:0:-1], Image.Transform.AFFINE, pose, Image.Resampling.BILINEAR)
    return (np.asarray(moved) > 0) * np.uint8(255)


def _piece(shot: Shot, along: float, random: Random) -> Shot:
    """At a share `along` of its length, or around a known flaw. The ends get their due."""
    shape = np.array(shot.planes.shape[1:])
    middle = np.where(shape == shape.max(), along, random.random()) * shape
    if shot.flaws is not None and shot.flaws.any():
        middle = random.choice(np.argwhere(shot.flaws)) + random.uniform(-0.3, 0.3, 2) * PIECE
    top, left = (middle - PIECE / 2).clip(0, np.maximum(shape - PIECE, 0)).astype(int)
    window = slice(top, top + PIECE), slice(left, left + PIECE)
    flaws = None if shot.flaws is None else shot.flaws[window].copy()
    planes = shot.planes[:, *window].copy()
    surround = float(shot.planes[0, ::2, ::2].mean() / max(planes[0, ::2, ::2].mean(), 1))
    return shot._replace(planes=planes, part=None, flaws=flaws, surround=surround)


class Teacher:
    """Makes lessons of shots."""

    def __init__(self, scene: Scene, images: int, mirrors: Sequence[Mirror]) -> None:
        self._framing, self._few, self._mirrors = scene.framing, images < _FEW, mirrors
        self._web = scene.in_pieces

    def good(self, shots: Sequence[Shot], random: Random) -> list[Lesson]:
        """Each shot as it is, and then varied."""

        def teach(job: tuple[int, Shot, Random]) -> Lesson:
            number, shot, own = job
            return self._lesson(shot if number < len(shots) else self.varied(shot, own))

        return parallel_map(teach, _jobs(shots, max(_room(shots, _LESSONS), 3 * len(shots) // 2), random))

    def made_up(self, shots: Sequence[Shot], random: Random) -> list[Lesson]:
        def teach(job: tuple[int, Shot, Random]) -> Lesson:
            shot = self.varied(job[1], job[2])
            planes, grid = np.array(shot.planes), [side // PLACE for side in shot.planes.shape[1:]]
            places = np.ones(grid) if shot.part is None else shot.part + 0.02
            cover, numbers = np.zeros(grid, np.float32), np.zeros(grid, np.uint8)
            for number in range(1, 1 + int(np.clip(_FLAWS * planes[0].size / 1e5, 1, 20) + job[2].random())):
                own = _cover(add_flaw(planes, places, job[2], web=self._web))
                numbers[own > cover] = number
                np.maximum(cover, own, out=cover)
            return self._lesson(shot._replace(planes=planes), cover, numbers)

        return parallel_map(teach, _jobs(shots, _room(shots, _LESSONS), random))

    def known(self, shots: Sequence[Shot], good: Sequence[Shot], random: Random) -> list[Lesson]:
        """Each flawed shot as it is, and then varied, or with its flaw moved to a good shot."""

        def teach(job: tuple[int, Shot, Random]) -> Lesson:
            number, shot, own = job
            shot = shot if number < len(shots) else self.varied(shot, own)
            if shot.flaws is None or not shot.flaws.any():
                return self._lesson(shot, _cover(np.ones(shot.planes.shape[1:], bool)))
            mask, hosts = shot.flaws > 0, [each for each in good if each.fold == shot.fold]
            movable = hosts and not self._framing.stretches and mask.mean() < 0.1
            if number >= len(shots) and movable and own.random() < _MOVED:
                host = self.varied(hosts[own.integers(len(hosts))], own)
                host = host._replace(planes=np.array(host.planes))
                shot, mask = host, transplant(shot.planes, mask, host.planes, own)
            return self._lesson(shot, _cover(mask))

        return parallel_map(teach, _jobs(shots, _room(shots, min(16 * len(shots), 240)), random)) if shots else []

    def varied(self, shot: Shot, random: Random) -> Shot:
        mirror, shift = self._mirrors[int(random.integers(len(self._mirrors)))], draw_shift(random)
        planes = shifted(mirrored(shot.planes, mirror), shift)
        planes = retaken(planes, random) if self._few and random.random() < 0.7 else planes
        planes = clipped(planes, random) if self._framing.alignment and random.random() < 0.5 else planes
        part = None if shot.part is None else mirrored(shot.part[None], mirror)[0]
        flaws = None if shot.flaws is None else shifted(mirrored(shot.flaws[None], mirror), shift)[0]
        return shot._replace(planes=relit(planes, random) if random.random() < 0.7 else planes, part=part, flaws=flaws)

    def _lesson(self, shot: Shot, cover: Array | None = None, flaws: Array | None = None) -> Lesson:
        return Lesson(self._framing.cells(shot.planes, shot.surround), shot.fold, cover, flaws)


def _room(shots: Sequence[Shot], wanted: int) -> int:
    return max(min(wanted, int(_PIXELS / np.mean([shot.planes[0].size for shot in shots]))), len(shots), 10)


def _jobs(shots: Sequence[Shot], count: int, random: Random) -> list[tuple[int, Shot, Random]]:
    return [(number, shots[number % len(shots)], own) for number, own in enumerate(random.spawn(count))]


def _cover(mask: Array) -> Array:
    return np.asarray(Image.fromarray(mask * np.uint8(255)).reduce(PLACE)) * np.float32(1 / 255)


def lesson_patches(lesson: Lesson, octave: int) -> tuple[Array, Array]:
    """Its patches (n, PATCH), and their places."""
    grid = patches(lesson.cells, octave)
    return grid.reshape(-1, PATCH), grid_places(*grid.shape[:2])
