"""The training images: decoded once, checked, framed, and kept in memory with their altered copies."""

import os
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.label_table import Example
from handcraft.datasets.labelled import Labelled, fingerprint, own_values
from handcraft.datasets.notes import Notes, first_few
from handcraft.datasets.survey import depth_of
from handcraft.image.arrays import as_pixels
from handcraft.image.changes import relight, zoom
from handcraft.io.images import compressed_like, read_header
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.threads import parallel_map
from handcraft.models.preprocessing import Preprocessing

_MOST_PIXELS = 640 * 480
_KEPT_PIXELS = 1 << 29  # of all images together
_GREY_TOLERANCE = 4
_ROWS = 2000  # a small set gets copies until it has about this many
_MOST_VIEWS = 8
_ZOOM = 1.3


@dataclass(frozen=True, eq=False)
class Photos:
    examples: list[Example]
    pixels: list[Array]
    labels: tuple[str, ...]
    classes: Array  # each image's place in `labels`
    fingerprints: Array
    preprocessing: Preprocessing
    bits: int | None
    seed: int

    @property
    def views(self) -> int:
        """How many versions there are of each image. The first is the image itself, and the second is only relit."""
        return min(max(_ROWS // len(self.pixels), 2), _MOST_VIEWS)

    @property
    def mirrored(self) -> Array:
        """Which views are mirror images."""
        return np.array([view > 0 and view % 2 == 0 for view in range(self.views)])

    def view(self, index: int, view: int) -> Array:
        pixels, random = self.pixels[index], np.random.default_rng([self.seed, index, view])
        if view > 1:
            pixels = zoom(pixels, _ZOOM ** random.uniform(-1, 1), random)
        if self.mirrored[view]:
            pixels = frozen(pixels[:, ::-1])
        return relight(pixels, random) if view else pixels


class _Read(NamedTuple):
    pixels: Array
    fingerprint: np.uint64
    peak: int | None  # of a 16-bit image


def read_photos(listed: Labelled, preprocessing: Preprocessing, seed: int, notes: Notes) -> Photos:
    examples = listed.examples
    _classes(listed.name, examples, notes)
    preprocessing = replace(preprocessing, most_pixels=min(_MOST_PIXELS, _KEPT_PIXELS // len(examples)))
    jobs = list(zip(examples, _jpegs_to_imitate(examples, notes), strict=True))
    attempts = parallel_map(lambda job: _read(*job, preprocessing, None), jobs)
    for attempt in attempts:
        if isinstance(attempt, str):
            notes.add("Unreadable images, left out", attempt)
    bits = max((depth_of(a.peak) for a in attempts if isinstance(a, _Read) and a.peak is not None), default=None)
    if bits:
        notes.add("Depth of the 16-bit images, judged by their largest value", f"{bits} bits")
        attempts = parallel_map(lambda job: _read(*job, preprocessing, bits), jobs) if bits < 16 else attempts
    examples = [example for example, attempt in zip(examples, attempts, strict=True) if isinstance(attempt, _Read)]
    reads = [attempt for attempt in attempts if isinstance(attempt, _Read)]
    labels, classes = _classes(listed.name, examples, notes)
    pixels = [read.pixels for read in reads]
    preprocessing = _without_shortcuts(preprocessing, pixels, labels, classes, notes)
    folded = [label.casefold() for label in labels]
    for label in (label for label in labels if folded.count(label.casefold()) > 1):
        notes.add("Classes that differ only in case, kept apart", label)
    pixels = parallel_map(replace(preprocessing, region=None), pixels)
    return Photos(
        examples, pixels, labels, classes, np.array([r.fingerprint for r in reads]), preprocessing, bits, seed
    )


def _read(example: Example, jpeg: Path | None, preprocessing: Preprocessing, bits: int | None) -> _Read | str:
    values = own_values(example)
    if isinstance(values, str):
        return values
    peak = int(np.atleast_3d(values)[..., :3].max()) if values.dtype == np.uint16 else None
    try:
        pixels = as_pixels(values, bits)
        return _Read(preprocessing(compressed_like(pixels, jpeg) if jpeg else pixels), fingerprint(values), peak)
    except HandcraftError as error:
        raise HandcraftError(f"{example.name}: {error}") from None


def _classes(name: str, examples: list[Example], notes: Notes) -> tuple[tuple[str, ...], Array]:
    labels, classes, counts = np.unique([e.label for e in examples], return_inverse=True, return_counts=True)
    if len(labels) < 2:
        found = f"only one class, {labels[0]}" if len(labels) else "no readable images"
        raise notes.error(f"{name}: {found}; a classifier needs at least two classes")
    if lone := labels[counts < 2].tolist():
        raise notes.error(f"{name}: a class needs at least 2 images, and there is only one of {first_few(lone)}")
    return tuple(labels.tolist()), classes


def _without_shortcuts(
    preprocessing: Preprocessing, pixels: list[Array], labels: tuple[str, ...], classes: Array, notes: Notes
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


def _jpegs_to_imitate(examples: list[Example], notes: Notes) -> list[Path | None]:
    """If one class is all JPEG and another never is, each other file takes on the artefacts of one of the JPEGs."""
    formats = parallel_map(_format, examples)
    kinds: dict[str, set[bool]] = {}
    for example, format in zip(examples, formats, strict=True):
        kinds.setdefault(example.label, set()).update([format == "JPEG"] if format else [])
    if {True} not in kinds.values() or {False} not in kinds.values():
        return [None] * len(examples)
    for label in (label for label, own in kinds.items() if own == {False}):
        notes.add("Classes never stored as JPEG while others always are, so all are trained as JPEG", label)
    jpegs = cycle(Path(each.image) for each, format in zip(examples, formats, strict=True) if format == "JPEG")
    return [None if format == "JPEG" else next(jpegs) for format in formats]


def _format(example: Example) -> str | None:
    try:
        format = read_header(example.image).format if isinstance(example.image, str | os.PathLike) else None
    except HandcraftError:  # it is named when it is read
        return None
    return "JPEG" if format == "MPO" else format  # many cameras add a preview
