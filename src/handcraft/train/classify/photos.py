"""The training images: decoded once, checked, framed, and kept in memory with their altered copies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Dataset, Label, Sample
from handcraft.datasets.notes import Notes, first_few
from handcraft.image.changes import relight, zoom
from handcraft.io.images import compressed_like, read_header
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.threads import parallel_map
from handcraft.models.preprocessing import Preprocessing

_MOST_PIXELS = 640 * 480
_KEPT_PIXELS = 1 << 29  # of all images together
_KEPT_VIEW_BYTES = 1 << 27
_GREY_TOLERANCE = 4
_ROWS = 2000  # a small set gets copies until it has about this many
_MOST_VIEWS = 8
_ZOOM = 1.3


@dataclass(frozen=True, eq=False)
class Photos:
    pixels: list[Array]
    labels: tuple[Label, ...]
    classes: Array  # each image's place in `labels`
    preprocessing: Preprocessing
    seed: int
    _kept: dict[tuple[int, int], Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def views(self) -> int:
        """How many versions there are of each image. The first is the image itself, and the second is only relit."""
        return min(max(_ROWS // len(self.pixels), 2), _MOST_VIEWS)

    @property
    def mirrored(self) -> Array:
        """Which views are mirror images."""
        return np.array([view > 0 and view % 2 == 0 for view in range(self.views)])

    def view(self, index: int, view: int) -> Array:
        """Every recipe asks for each view, so they are kept if they fit."""
        if (pixels := self._kept.get((index, view))) is None:
            pixels = self._altered(index, view)
            if self._views_fit:
                self._kept[index, view] = pixels
        return pixels

    @cached_property
    def _views_fit(self) -> bool:
        return (self.views - 1) * sum(pixels.nbytes for pixels in self.pixels) <= _KEPT_VIEW_BYTES

    def _altered(self, index: int, view: int) -> Array:
        pixels, random = self.pixels[index], np.random.default_rng([self.seed, index, view])
        if view > 1:
            pixels = zoom(pixels, _ZOOM ** random.uniform(-1, 1), random)
        if self.mirrored[view]:
            pixels = frozen(pixels[:, ::-1])
        return relight(pixels, random) if view else pixels


def read_photos(dataset: Dataset, preprocessing: Preprocessing, seed: int, notes: Notes) -> Photos:
    samples = dataset.samples
    labels, classes = _classes(dataset)
    preprocessing = replace(preprocessing, most_pixels=min(_MOST_PIXELS, _KEPT_PIXELS // len(samples)))
    jobs = list(zip(samples, _jpegs_to_imitate(samples, notes), strict=True))
    pixels = parallel_map(lambda job: _read(*job, preprocessing), jobs)
    preprocessing = _without_shortcuts(preprocessing, pixels, labels, classes, notes)
    folded = [label.casefold() for label in dataset.labels]
    for label in (label for label in dataset.labels if folded.count(label.casefold()) > 1):
        notes.add("Classes that differ only in case, kept apart", label)
    return Photos(parallel_map(replace(preprocessing, region=None), pixels), labels, classes, preprocessing, seed)


def _read(sample: Sample, jpeg: Path | None, preprocessing: Preprocessing) -> Array:
    pixels = sample.pixels()
    try:
        return preprocessing(compressed_like(pixels, jpeg) if jpeg else pixels)
    except HandcraftError as error:
        raise HandcraftError(f"{sample.name}: {error}") from None


def _classes(dataset: Dataset) -> tuple[tuple[Label, ...], Array]:
    """The labels in order, and each image's place in them."""
    sources: dict[Label, list[str]] = {}
    for sample in dataset.samples:
        sources.setdefault(sample.label, []).append(sample.source)
    labels, fault = tuple(sorted(sources)), ""
    if len(labels) < 2:
        fault = f"only one class, {labels[0]}; a classifier needs at least two classes"
    elif lone := [str(label) for label in labels if len(sources[label]) < 2]:
        fault = f"a class needs at least 2 images, and there is only one of {first_few(lone)}"
    elif few := [str(label) for label in labels if len(set(sources[label])) < 2]:
        fault = f"all images of {first_few(few)} are of one group or copies of one photo; validation needs two sources"
    if fault:
        raise HandcraftError("\n  ".join((f"{dataset.name}: {fault}", *dataset.notes)))
    places = {label: index for index, label in enumerate(labels)}
    return labels, np.array([places[sample.label] for sample in dataset.samples])


def _without_shortcuts(
    preprocessing: Preprocessing, pixels: list[Array], labels: tuple[Label, ...], classes: Array, notes: Notes
) -> Preprocessing:
    """A preprocessing that hides how each class was stored: only in grey, or only at one size."""
    stored_in_colour = np.bincount(classes, [image.ndim == 3 for image in pixels]) > 0
    if stored_in_colour.any():
        for index in np.flatnonzero(~stored_in_colour):
            notes.add("Classes stored only in grey, so all are trained in grey", labels[index])
    colour = stored_in_colour.all() and any(
        image.ndim == 3 and np.ptp(image[::8, ::8], axis=2).max() > _GREY_TOLERANCE for image in pixels
    )
    areas = np.array([len(image) * image.shape[1] for image in pixels])
    usual = np.array([np.median(areas[classes == index]) for index in range(len(labels))])
    most = areas.max()
    if usual.max() > 2 * usual.min():
        most = usual.min()
        notes.add("Classes stored smaller than others, so all are shrunk to their size", labels[usual.argmin()])
    if most > 0.98 * preprocessing.most_pixels:  # rounding may have passed the limit, and one resizing is enough
        return replace(preprocessing, most_pixels=max(int(most), preprocessing.most_pixels), grey=not colour)
    return replace(preprocessing, most_pixels=int(most), grey=not colour)


def _jpegs_to_imitate(samples: Sequence[Sample], notes: Notes) -> list[Path | None]:
    """If one class is all JPEG and another never is, each other file takes on the artefacts of one of the JPEGs."""
    jpegs = parallel_map(_as_jpeg, samples)
    kinds: dict[Label, set[bool]] = {}
    for sample, jpeg in zip(samples, jpegs, strict=True):
        kinds.setdefault(sample.label, set()).update([bool(jpeg)] if isinstance(sample.image, Path) else [])
    if {True} not in kinds.values() or {False} not in kinds.values():
        return [None] * len(samples)
    for label in (label for label, own in kinds.items() if own == {False}):
        notes.add("Classes never stored as JPEG while others always are, so all are trained as JPEG", label)
    models = cycle(filter(None, jpegs))
    return [None if jpeg else next(models) for jpeg in jpegs]


def _as_jpeg(sample: Sample) -> Path | None:
    """Its file, if that is a JPEG. Many cameras add a preview, which makes it an MPO."""
    is_jpeg = isinstance(sample.image, Path) and read_header(sample.image).format in ("JPEG", "MPO")
    return Path(sample.name) if is_jpeg else None
