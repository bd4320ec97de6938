"""Each kernel against a plain reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from handcraft.anomaly.bank import AXES, DEVIATION, DISTANCE, RELATIVE, PatchBank, Projection, grid_places
from handcraft.anomaly.cells import PATCH, USED, octave_cells, patches, plane_cells
from handcraft.anomaly.columns import image_columns
from handcraft.anomaly.products import Layer, Nearest
from handcraft.train.anomaly.coreset import choose_coreset

pytestmark = pytest.mark.kernel
DIRECTIONS = [((1, 0), (0, 1)), ((0, 1), (1, 0)), ((1, -1), (1, 1)), ((1, 1), (1, -1))]  # along and across, as (y, x)


def plain_cells(planes, light):
    rows, columns = (-(-side // 4) + 1 for side in planes.shape[1:])
    padded = np.pad(planes.astype(int), [(0, 0), (32, 32), (32, 32)], mode="symmetric")
    grey, tent = padded[0], np.array([1, 2, 3, 4, 4, 3, 2, 1])

    def moved(values, step, times=1):
        return np.roll(values, np.multiply(step, -times), (0, 1))

    def windows(values):
        return np.lib.stride_tricks.sliding_window_view(values, (8, 8))[28::4, 28::4][:rows, :columns]

    def pooled(values):
        return windows(values) @ tent @ tent

    def most(values):
        return windows(values)[..., 1:7, 1:7].max(axis=(2, 3))

    level = pooled(grey)
    factor, filters, ridges = 1 / (level + 200 * light), [], []
    for (along, across), angle in zip(DIRECTIONS, (90, 0, 135, 45), strict=True):
        stroke = moved(grey, along, -1) + grey + moved(grey, along)
        slope, bend = (
            moved(stroke, across) - moved(stroke, across, -1),
            moved(stroke, across) + moved(stroke, across, -1) - 2 * stroke,
        )
        filters += [np.sqrt(pooled(each.clip(0)) * factor * 16384) for each in (slope, -slope, bend, -bend)]
        for smooth in (stroke + grey, -stroke - grey):
            ridge = 4 * (np.minimum(moved(smooth, across, 2), moved(smooth, across, -2)) - smooth).clip(0)
            for radius in (2, 4, 7):
                turns = np.radians(angle + np.array([-17, 0, 17]))
                steps = np.rint(radius * np.stack([np.sin(turns), np.cos(turns)], axis=1)).astype(int)
                pairs = np.array([(moved(ridge, step), moved(ridge, step, -1)) for step in steps])
                ridge = (2 * pairs.min(axis=1) + pairs.sum(axis=1)).max(axis=0) // 4
            ridges.append(np.sqrt(most(ridge) * factor * 4096 * 400))
    extremes = [np.sqrt((400 * most(sign * grey) - sign * level).clip(0) * factor * 32768) for sign in (-1, 1)]
    tints = [np.trunc((pooled(plane) - 128 * 400) * factor * 512) + 128 for plane in padded[1:]]
    return np.dstack([*filters, *ridges, *extremes, level * factor * 255, *tints]).clip(0, 255).astype(int)


@pytest.mark.parametrize("shape", [(1, 24, 24), (3, 40, 28), (1, 30, 67), (3, 33, 128)])
def test_cells(shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for planes in noise, ndimage.uniform_filter(noise, (1, 3, 5)), (noise > 127) * np.uint8(255):
        expected, cells = plain_cells(planes, 90), plane_cells(planes, 90)
        assert abs(cells[..., : expected.shape[2]] - expected).max() <= 1
        assert not cells[..., expected.shape[2] :].any()


def test_a_faint_line_is_a_stronger_ridge_than_a_dark_dot():
    planes = np.full((1, 64, 128), 150, np.uint8)
    planes[0, 32, 4:60], planes[0, 31:34, 95:98] = 130, 100
    ridge = plane_cells(planes, 150)[..., 18]
    assert ridge[:, :16].max() > 2 * ridge[:, 18:].max()


def enlarged(values, shape, place):
    y, x = np.indices(shape)
    return np.dstack(
        [ndimage.map_coordinates(each, [place(y), place(x)], float, 1, "nearest") for each in np.moveaxis(values, 2, 0)]
    )


@pytest.mark.parametrize("octave", [0, 1])
def test_patches(octave):
    cells = octave_cells(np.random.default_rng(1).integers(0, 256, (3, 40, 56), np.uint8), 3, 100)
    own, found = cells[octave], patches(cells, octave).astype(int)
    assert (found[..., :128] == np.dstack([own[:-1, :-1], own[:-1, 1:], own[1:, :-1], own[1:, 1:]])).all()
    padded = np.pad(cells[0], [(1, 1), (1, 1), (0, 0)], mode="edge")
    around = np.lib.stride_tricks.sliding_window_view(padded, (4 + octave,) * 2, (0, 1))[:: 1 + octave, :: 1 + octave]
    assert abs(found[..., 128:160] - around.sum(axis=(3, 4)) * (1 / 16, 10 / 256)[octave]).max() <= 0.5
    assert abs(found[..., 160:] - enlarged(cells[octave + 1], found.shape[:2], lambda at: (at + 0.5) / 2)).max() <= 0.5


@given(st.integers(1, 11), st.integers(1, 40), st.integers(1, 20))
def test_a_layer(rows, outputs, pairs):
    random = np.random.default_rng(rows)
    values, weights = random.integers(0, 256, (rows, 2 * pairs)), random.integers(-900, 900, (outputs, 2 * pairs))
    bias = random.integers(-9999, 9999, outputs)
    assert (Layer(weights, bias, -100, 200)(values) == ((values @ weights.T + bias) >> 10).clip(-100, 200)).all()


@given(st.integers(1, 13), st.integers(1, 300), st.sampled_from([1, 5, 30]))
def test_the_search_is_exact_however_much_it_leaves_out(count, size, stretch):
    random = np.random.default_rng(size)
    rows, table = (random.integers(-127, 128, (number, 32)) * ([1] * 31 + [stretch]) for number in (count, size))
    distances = np.square(rows[:, None] - table).sum(axis=2)
    nearest, squared = Nearest(table)(rows)
    assert abs(squared - distances.min(axis=1)).max() <= 1
    assert (distances[np.arange(count), nearest] <= distances.min(axis=1) + 1).all()


def random_bank(random, grid):
    projection = Projection(random.integers(-40, 40, (AXES, PATCH)), np.zeros(AXES), 200)
    kept, places = random.integers(-30, 30, (50, AXES)), random.integers(-100, 100, (50, 2))
    means, spreads = random.integers(-30, 30, (*grid, AXES)), random.integers(50, 200, grid)
    return PatchBank(projection, kept, places, random.integers(50, 200, 50), 120, means, spreads)


def test_evidence():
    random = np.random.default_rng(2)
    bank, rows = random_bank(random, (3, 5)), random.integers(0, 256, (15, PATCH), np.uint8)
    found = bank.evidence(rows.reshape(3, 5, PATCH)).reshape(15, -1).astype(int)
    points, table = bank.projection(rows, grid_places(3, 5)).astype(int), np.hstack([bank.patches, bank.positions])
    distances = np.linalg.norm(points[:, None] - table, axis=2)
    nearest, deviation = distances.argmin(axis=1), np.linalg.norm(points[:, :AXES] - bank.means.reshape(15, -1), axis=1)
    ratios = [
        distances.min(axis=1) / 120,
        distances.min(axis=1) / bank.radii[nearest],
        deviation / bank.spreads.ravel(),
    ]
    assert abs(found[:, [DISTANCE, RELATIVE, DEVIATION]].T - 64 * np.sqrt(ratios)).max() <= 1
    assert abs(found[:, :USED] - rows.reshape(15, 6, -1)[:, :4, :USED].mean(axis=1)).max() <= 0.5
    assert (found[:, 32:] == (2 * abs(points - table[nearest]))[:, :16].clip(0, 255)).all()


def test_columns():
    random = np.random.default_rng(3)
    cells = octave_cells(random.integers(0, 256, (1, 72, 104), np.uint8), 5, 100)
    banks = tuple(random_bank(random, np.subtract(each.shape[:2], 1)) for each in cells[:4])
    first, *others = (bank.evidence(patches(cells, octave)) for octave, bank in enumerate(banks))
    squares, found = first.reshape(9, 2, 13, 2, -1), image_columns(banks, cells).astype(int)
    expected = [squares.max(axis=(1, 3)), squares.mean(axis=(1, 3))]
    expected += [enlarged(each, (9, 13), lambda at, k=k: (at + 0.5) / 2**k - 0.5) for k, each in enumerate(others)]
    assert abs(found[..., :240] - np.dstack(expected)).max() <= 0.5
    assert found[:, 0, 240].tolist() == [0, 16, 32, 48, 64, 48, 32, 16, 0]
    level = ndimage.uniform_filter1d(found[..., [18, 19, RELATIVE]].astype(float), 5, axis=1, mode="nearest")
    assert abs(found[..., 245:248] - level).max() <= 0.5


def test_the_coreset_keeps_every_rare_patch():
    random = np.random.default_rng(4)
    rows, rare = random.integers(-5, 6, (5000, 32)).astype(np.int16), random.choice(5000, 20, replace=False)
    rows[rare] = random.integers(-100, 100, (20, 32))
    chosen = choose_coreset(rows, 64, random)
    assert set(rare) <= set(chosen) and len(chosen) == 64
