"""The path from an image to a pooled vector: describe, project, give to words, sum in each cell of a pyramid."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import flag, require, settle, whole_number, whole_numbers
from handcraft.core.errors import HandcraftError
from handcraft.encode.base import Encoder, Fitted, Shapes
from handcraft.features.attribution import Canvas
from handcraft.features.base import MAX_ENLARGED, limit_settings
from handcraft.features.local import Descriptors, LocalFeature
from handcraft.features.sift.dense import DenseSIFT
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_stream
from handcraft.learn.affine import Affine
from handcraft.learn.assignment import Assigner

_FEWEST_SAMPLES = 100  # from each image: more images than that allows would add time and little else
_LONGEST = 1 << 26
MAX_PATCH_VALUES = 1 << 28  # of one image's local descriptors, in a model file
_STEADY = 0.1  # a pooled sum whose square is below this share of its word's mean square has mostly cancelled out


@dataclass(frozen=True)
class Pooling(Encoder):
    """The settings of every encoder of local descriptors.

    `local` gives the descriptors, and at most `samples` of them are used to learn `words` words. `dimensions` first
    shortens them by PCA, whitened if `whiten`. `positions` appends each one's place in the frame. `pyramid` lists the
    grids that are pooled apart: (1, 2) is the whole image and its quarters.
    """

    local: LocalFeature = DenseSIFT()  # noqa: RUF009 (it is immutable)
    words: int = 64
    pyramid: tuple[int, ...] = (1,)
    dimensions: int | None = None
    whiten: bool = False
    positions: bool = False
    samples: int = 100_000

    def __post_init__(self) -> None:
        if not isinstance(self.local, LocalFeature):
            raise HandcraftError(f"local must be a DenseSIFT(), SIFT() or Textons(), not {self.local!r}")
        settle(
            self,
            words=whole_number("words", self.words, 1, 65536),
            pyramid=whole_numbers("pyramid", self.pyramid, 1, 16),
            dimensions=None if self.dimensions is None else whole_number("dimensions", self.dimensions, 1),
            whiten=flag("whiten", self.whiten),
            positions=flag("positions", self.positions),
        )
        settle(self, samples=whole_number("samples", self.samples, self.words))
        if self.whiten and self.dimensions is None:
            raise HandcraftError("whiten needs dimensions, the number of principal axes to keep")
        if self.length > _LONGEST:
            raise HandcraftError(f"these words and pyramid would give {self.length:,} values for each image")

    @property
    def length(self) -> int:
        """The number of values in any image's vector."""
        return self.cell_count * self.words * max(self._moments * self._point_length, 1)

    def max_values(self, area: int) -> float:
        limit_settings(pyramid=self.pyramid)
        patches = self.local.max_values(min(area, MAX_ENLARGED))
        require(patches <= MAX_PATCH_VALUES, f"its patches hold more than {MAX_PATCH_VALUES:,} values an image")
        return self.length

    @property
    def cell_count(self) -> int:
        return sum(side * side for side in self.pyramid)

    @property
    def _axis_count(self) -> int:
        """A descriptor that is shorter than `dimensions` keeps all its axes."""
        return min(self.dimensions or self.local.length, self.local.length)

    @property
    def _point_length(self) -> int:
        return self._axis_count + 2 * self.positions

    @property
    @abstractmethod
    def _moments(self) -> int:
        """How many powers of the points are summed: 0 only counts them."""

    @abstractmethod
    def pooled(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        """The vector as (cells, words, values) before roots and norms, where it is still a sum over descriptors."""

    @abstractmethod
    def _finish(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        """The vector, from what `Assigner.tally` gives."""

    def _word_shapes(self) -> Shapes:
        return {"centres": (self.words, self._point_length)}

    def _learn_words(self, points: Array, random: np.random.Generator) -> dict[str, Array]:
        from handcraft.learn.vocabulary import kmeans

        return {"centres": kmeans(points, self.words, random)}

    def _assigner(self, arrays: Mapping[str, Array]) -> Assigner:
        return Assigner.nearest(arrays["centres"])

    def restore(self, arrays: Mapping[str, Array]) -> "FittedPooling":
        return FittedPooling(self, arrays)

    def _learn(self, images: list[Any], seed: int) -> dict[str, Array]:
        from handcraft.learn.vocabulary import fit_axes

        random = np.random.default_rng(seed)
        values, places = self._sample(images, random)
        if len(values) < (needed := max(self.words, self._axis_count + 1 if self.dimensions else 0)):
            raise HandcraftError(
                f"{type(self).__name__} needs {needed} descriptors to learn from, and the images gave {len(values)}: "
                "use more or larger images, or fewer words"
            )
        arrays = {}
        if self.dimensions:
            arrays["mean"], axes = fit_axes(values, self._axis_count, whiten=self.whiten)
            arrays["axes"] = axes.astype(np.float32)
            values = _projection(arrays)(values)
        if self.positions:
            values = np.hstack([values, places - 0.5])
        return arrays | self._learn_words(values, random)

    def _sample(self, images: list[Any], random: np.random.Generator) -> tuple[Array, Array]:
        """Descriptors and their places, about equally many from each image."""
        chosen = random.permutation(len(images))[: max(self.samples // _FEWEST_SAMPLES, 1)]
        quota = self.samples // len(chosen)

        def sample(job: tuple[int, np.random.Generator]) -> tuple[Array, Array]:
            grey, own = self.local.read(images[job[0]]), job[1]
            values, places, lots = (
                np.empty((0, self.local.length), np.float32),
                np.empty((0, 2), np.float32),
                np.empty(0),
            )
            for piece in self.local.pieces(grey):  # the lowest lots win, so each descriptor has the same chance
                found = piece()
                drawn = own.random(len(found))
                best = np.argsort(drawn)[:quota]
                lots = np.concatenate([lots, drawn[best]])
                kept = np.argsort(lots)[:quota]
                values = np.concatenate([values, found.values[best]])[kept]
                places, lots = np.concatenate([places, _places(found, grey)[best]])[kept], lots[kept]
            return values, places

        values, places = zip(*parallel_stream(sample, zip(chosen, random.spawn(len(chosen)), strict=True)), strict=True)
        return np.concatenate(values), np.concatenate(places)


class Members(NamedTuple):
    """Some descriptors, and what each adds to the tally."""

    descriptors: Descriptors
    cells: Array  # (n, grids)
    shares: Array  # (n, words), summing to 1
    powers: Array  # (n, moments, point length)


class FittedPooling(Fitted):
    """Gives every image a float32 vector of one length: of unit norm, or zeros if it has no descriptors."""

    settings: Pooling

    def __init__(self, settings: Pooling, arrays: Mapping[str, Array]) -> None:
        shapes = settings._word_shapes()
        if settings.dimensions:
            shapes |= {"mean": (settings.local.length,), "axes": (settings.local.length, settings._axis_count)}
        super().__init__(settings, arrays, shapes)
        self._project = _projection(self.arrays) if settings.dimensions else None
        self._assigner = settings._assigner(self.arrays)

    @property
    def length(self) -> int:
        return self.settings.length

    def read(self, image: ImageLike) -> Array:
        return self.settings.local.read(image)

    def describe(self, pixels: Array) -> Array:
        settings, grey = self.settings, self.read(pixels)

        def tally(piece: Callable[[], Descriptors]) -> tuple[Array, Array]:
            points, cells = self._placed(piece(), grey)
            return self._assigner.tally(points, cells, settings.cell_count, moments=settings._moments > 0)

        pieces = settings.local.pieces(grey)
        if not pieces:
            return np.zeros(self.length, np.float32)
        tallies = parallel_stream(tally, pieces) if len(pieces) > 1 else map(tally, pieces)
        counts, sums = next(tallies)
        for more_counts, more_sums in tallies:
            counts += more_counts
            sums += more_sums
        return settings._finish(counts.astype(np.float32), sums, self.arrays).reshape(-1)

    def assign(self, image: ImageLike) -> tuple[Array, Descriptors]:
        """The word of each descriptor, and the descriptors: what an inverted index and a geometric check need."""
        grey = self.read(image)
        found = self.settings.local.extract(grey)
        return self._assigner.words(self._points(found.values, _places(found, grey))), found

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        """A descriptor gets each term in proportion to its part in the pooled sum behind it.

        Where that sum has nearly cancelled, the proportions are huge and say nothing, so the term goes instead to the
        word's descriptors by their membership.
        """
        pieces, heat = list(self._members(pixels)), np.zeros(canvas.grid)
        if not pieces:
            return heat
        settings, powers = self.settings, pieces[0].powers.shape[1:]
        counts, sums = (
            np.zeros((settings.cell_count, settings.words)),
            np.zeros((settings.cell_count, settings.words, *powers)),
        )

        def pooled(counts: Array, sums: Array) -> Array:
            return settings.pooled(counts, sums.reshape(*counts.shape, -1), self.arrays)

        for piece in pieces:
            for cell, inside in _by_cell(piece):
                counts[cell] += piece.shares[inside].sum(axis=0)
                sums[cell] += np.tensordot(piece.shares[inside].T, piece.powers[inside], 1)
        values = pooled(counts, sums)
        steady = _STEADY * np.square(values).mean(axis=2, keepdims=True) + 1e-30
        scaled = terms.reshape(values.shape) / (values**2 + steady)
        # Pooling is linear and keeps dimensions apart, so feeding it ones reveals the factor of each input.
        rates = scaled * values
        per_count = (rates * pooled(np.ones_like(counts), 0 * sums)).sum(axis=2)
        per_count += (scaled * steady).sum(axis=2) / np.maximum(counts, 1e-30)
        per_power = np.zeros_like(sums)
        for power, only in enumerate(np.eye(powers[0])):
            factors = pooled(0 * counts, np.broadcast_to(only[:, None], sums.shape))
            per_power[:, :, power] = (rates * factors).reshape(sums.shape).sum(axis=2)
        for piece in pieces:
            own = np.zeros(len(piece.shares))
            for cell, inside in _by_cell(piece):
                by_word = np.tensordot(piece.powers[inside], per_power[cell], ((1, 2), (1, 2))) + per_count[cell]
                own[inside] += (piece.shares[inside] * by_word).sum(axis=1)
            heat += canvas.patches(own, piece.descriptors.positions, piece.descriptors.sizes)
        return heat

    def _members(self, grey: Array) -> Iterator[Members]:
        """The image's descriptors, piece by piece."""
        for piece in self.settings.local.pieces(grey):
            points, cells = self._placed(found := piece(), grey)
            shares, _ = self._assigner.tally(points, np.arange(len(points))[:, None], len(points), moments=False)
            powers = points[:, None].repeat(self.settings._moments, axis=1).cumprod(axis=1, dtype=float)
            yield Members(found, cells, shares, powers)

    def _placed(self, found: Descriptors, grey: Array) -> tuple[Array, Array]:
        places = _places(found, grey)
        return self._points(found.values, places), _cells(places, self.settings.pyramid)

    def _points(self, values: Array, places: Array) -> Array:
        points = self._project(values) if self._project else values
        return np.hstack([points, places - 0.5]) if self.settings.positions else points


def _by_cell(piece: Members) -> list[tuple[int, Array]]:
    return [(cell, (piece.cells == cell).any(axis=1)) for cell in np.unique(piece.cells).tolist()]


def _projection(arrays: Mapping[str, Array]) -> Affine:
    return Affine(arrays["axes"], -np.einsum("i,ij->j", arrays["mean"], arrays["axes"]))


def _places(found: Descriptors, grey: Array) -> Array:
    """Positions as fractions of the frame."""
    return (found.positions + 0.5) / np.array(grey.shape[::-1], np.float32)


def _cells(places: Array, pyramid: tuple[int, ...]) -> Array:
    """The cell of each place in each grid. Cells are numbered grid by grid, row by row."""
    cells, first = np.empty((len(places), len(pyramid)), np.int32), 0
    for level, side in enumerate(pyramid):
        column, row = (places * side).astype(np.int32).clip(0, side - 1).T
        cells[:, level] = first + row * side + column
        first += side * side
    return cells
