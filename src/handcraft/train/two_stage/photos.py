"""The training photos, each with its objects as turned rectangles."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import areas, intersections
from handcraft.detect.geometry import shape_boxes
from handcraft.detect.pyramid import Pyramid
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.boosting import resample
from handcraft.train.detect.scenes import Scenes

R = TypeVar("R")

_MOST_AT_ONCE = 1000  # objects, so that few photos still share out among threads


class Photo(NamedTuple):
    sample: Sample
    rectangles: Array
    classes: Array
    doubtful: Array  # boxes that may hold other objects
    reversed_classes: tuple[int, ...] = ()  # those that a flip from top to bottom turns round, as it does a T


class OpenPhoto(NamedTuple):
    """In the pixels of a pyramid that may be smaller than the photo."""

    pyramid: Pyramid
    sample: Sample
    shrink: int
    rectangles: Array
    classes: Array
    doubtful: Array
    reversed_classes: tuple[int, ...] = ()

    def is_doubtful(self, rectangles: Array) -> Array:
        boxes = shape_boxes(rectangles, 2)
        least = np.minimum(areas(boxes)[:, None], areas(self.doubtful))
        return np.asarray((intersections(boxes, self.doubtful) > 0.4 * least).any(axis=1))

    def mirrored(self, turning: bool) -> "OpenPhoto":
        """Left to right; or, for turning objects, which lie along their angle, top to bottom."""
        axis = int(turning)
        rectangles, doubtful, side = self.rectangles.copy(), self.doubtful.copy(), self.pyramid.size[axis]
        rectangles[:, axis], doubtful[:, axis::2] = side - rectangles[:, axis], side - doubtful[:, axis::2][:, ::-1]
        rectangles[:, 4] = 180 * np.isin(self.classes, self.reversed_classes) - rectangles[:, 4]
        pyramid = Pyramid(np.flip(self.pyramid.octave(0), 2 - axis))
        return self._replace(pyramid=pyramid, rectangles=rectangles, doubtful=doubtful)


def background(sample: Sample) -> Photo:
    return Photo(sample, np.zeros((0, 5)), np.zeros(0, int), sample.boxes)


def open_photo(photo: Photo, scenes: Scenes) -> OpenPhoto:
    (planes, shrink), sample = scenes[photo.sample], photo.sample
    rectangles = photo.rectangles / [shrink, shrink, shrink, shrink, 1]
    return OpenPhoto(
        Pyramid(planes), sample, shrink, rectangles, photo.classes, photo.doubtful / shrink, photo.reversed_classes
    )


def visit(
    function: Callable[[OpenPhoto, np.random.Generator], R],
    photos: Sequence[Photo],
    scenes: Scenes,
    random: np.random.Generator,
) -> list[R]:
    """`function` of each photo, on all cores."""
    jobs = list(zip(photos, random.spawn(len(photos)), strict=True))
    return parallel_map(lambda job: function(open_photo(job[0], scenes), job[1]), jobs)


def draw_objects(photos: Sequence[Photo], count: int, random: np.random.Generator) -> list[Photo]:
    """The photos with their objects repeated, to `count` in all. Those of rare classes are repeated more."""
    classes = np.concatenate([photo.classes for photo in photos])
    repeats = np.bincount(resample(np.bincount(classes)[classes] ** -0.5, count, random), minlength=len(classes))
    drawn = []
    for photo, own in zip(photos, by_photo(photos, repeats), strict=True):
        order = random.permutation(np.arange(len(own)).repeat(own))
        pieces = (order[piece] for piece in chunks(len(order), _MOST_AT_ONCE))
        drawn += [photo._replace(rectangles=photo.rectangles[piece], classes=photo.classes[piece]) for piece in pieces]
    return drawn


def some_photos(photos: Sequence[Photo], count: int, random: np.random.Generator) -> list[Photo]:
    """None is repeated until all have been taken."""
    return [photos[index] for index in np.resize(random.permutation(len(photos)), count).tolist()]


def by_photo(photos: Sequence[Photo], values: Array) -> list[Array]:
    """Split an array that has a row for each object."""
    return np.split(values, np.cumsum([len(photo.classes) for photo in photos])[:-1])


def with_rectangles(photos: Sequence[Photo], rectangles: Array) -> list[Photo]:
    return [photo._replace(rectangles=own) for photo, own in zip(photos, by_photo(photos, rectangles), strict=True)]
