"""The shape matcher's kernels against plain references."""

import numpy as np
import parts
import pytest
from scipy import ndimage

from handcraft.detect.shape import probe, rivals, score, search
from handcraft.detect.shape.fit import fit
from handcraft.detect.shape.levels import Levels, Stage
from handcraft.kernels.buffers import frozen
from handcraft.train.shape.edges import edge_points, spread
from handcraft.train.shape.template import make_template

pytestmark = pytest.mark.kernel


def texture(seed, height, width):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), 1.5)
    return frozen((128 + 300 * smooth).clip(0, 255), np.uint8)


def random_points(seed, count, reach):
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 2 * np.pi, count)
    columns = [random.uniform(-reach, reach, (count, 2)), np.cos(angles), np.sin(angles), random.uniform(5, 30, count)]
    return frozen(np.column_stack(columns), np.float32)


def plain_scores(image, points, angles, faint):
    gx, gy = (ndimage.sobel(image.astype(float), axis, mode="nearest") / 8 for axis in (1, 0))
    weight = 15 * (gx**2 + gy**2) / (gx**2 + gy**2 + faint**2)
    cosines = np.cos(np.arctan2(gy, gx) - np.arange(16)[:, None, None] * np.pi / 8)
    maps = np.pad(np.floor(weight * (cosines.clip(0) ** 4 - 3 / 16) + 0.5), ((0, 0), (20, 20), (20, 20)))
    sums = np.zeros((2, len(angles), *image.shape), int)
    for index, angle in enumerate(angles):
        for x, y, nx, ny, _ in points:
            place, normal = complex(x, y) * np.exp(-1j * angle), complex(nx, ny) * np.exp(-1j * angle)
            window = maps[:, 20 + round(place.imag) :, 20 + round(place.real) :][:, : len(image), : image.shape[1]]
            sums[:, index] += window[(round(np.angle(normal) * 8 / np.pi) + np.array([0, 8])) % 16].astype(int)
    return np.maximum(abs(sums[0] - sums[1]), sums.sum(axis=0) * 24 >> 4) / (15 * len(points))


@pytest.mark.parametrize("shape", [(70, 135), (9, 5), (64, 126)])
def test_the_search_gives_the_local_maxima_of_a_plain_sum(shape):
    image, points = texture(0, *shape), random_points(1, 8, 4)
    plan = search.plan_search(points, 1, 0, 2 * np.pi, wraps=True)
    scores, peaks = plain_scores(image, points, plan.angles, 2), search.search(image, plan, 2.0, 0.5)
    places = np.searchsorted(plan.angles, peaks[:, 2]), peaks[:, 1].astype(int), peaks[:, 0].astype(int)
    assert peaks[:, 5] == pytest.approx(scores[places], abs=0.02)
    highest = ndimage.maximum_filter(scores, 3, mode=("wrap", "constant", "constant"))
    expected, found = (scores == highest) & (scores >= 0.5), np.zeros(scores.shape, bool)
    found[places] = True
    assert (found != expected)[:, 1:-1, 1:-1].sum() <= 0.01 * expected.sum()


@pytest.mark.parametrize("degrees", range(0, 360, 25))
@pytest.mark.parametrize("side", [60, 9])  # in the small image every probe crosses the border
def test_a_probe_measures_a_straight_edge(degrees, side):
    normal, (rows, columns) = np.exp(1j * np.radians(degrees)), np.indices((side, side)) + 0.5 - side / 2
    image = frozen(np.rint(128 + 90 * np.tanh((columns * normal.real + rows * normal.imag - 0.6) / 1.2)), np.uint8)
    guess = normal * np.exp(-0.1j)
    stage = Stage(image, np.array([[0, 0, guess.real, guess.imag, 30]]))
    right, inverted = probe.measure(stage, np.array([[side / 2, side / 2, 0, 1, sign] for sign in (1, -1)]), 2.0)[
        ..., 0
    ]
    assert right[probe.OFFSET] == pytest.approx(0.6, abs=0.1)
    assert right[probe.SLANT] == pytest.approx(0.1, abs=0.08)
    assert right[probe.CONTRAST] > 30
    assert inverted[probe.CONTRAST] == 0


def test_the_fit_recovers_a_similarity():
    points, _ = edge_points(Levels(parts.example(parts.bracket))[0], np.ones((110, 110), bool), (5, 5), 0)
    points[:, :2] -= parts.SIDE / 2
    image = Levels(parts.scene([(parts.bracket, 150.3, 140.8, 40, 1.1)]))[0]
    poses = np.array([[151.2, 140.1, np.radians(41), 1.09, 1]])
    shares = fit(Stage(image, frozen(points)), poses, (True, True), (2.5, 2.0, 1.5))
    assert poses[0] * (1, 1, 180 / np.pi, 50, 1) == pytest.approx([150.3, 140.8, 40, 55, 1], abs=0.03)
    assert shares[0] > 0.95


def test_the_evidence_is_a_product_of_ramps():
    stage = Stage(texture(2, 50, 50), random_points(3, 100, 28))
    poses = np.array([[25, 25, 0.3, 1, polarity] for polarity in (1, -1, 0)])
    found, evidence = probe.measure(stage, poses, 2.0).swapaxes(0, 1), score.weigh(stage, poses, gain=1)
    expected = np.interp(abs(found[probe.OFFSET]), score.LOOSE.offset, (1, 0))
    expected *= np.interp(abs(found[probe.SLANT]), score.LOOSE.slant, (1, 0))
    expected *= np.interp(abs(found[probe.CONTRAST]) / stage.points[:, 4], (0.05, 0.15), (0, 1))
    expected *= np.where(found[probe.CONTRAST] < 0, 0.93, 1)
    assert expected.sum() > 10
    assert evidence.seen == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("scale", [1, 1.05])
def test_the_score_is_the_share_above_chance_times_its_credibility(scale):
    template = make_template(parts.example(parts.bracket))
    pixels = parts.scene([(parts.bracket, 60, 60, 0, scale)], (120, 120), texture(7, 120, 120) / 2 + 100)[:90]
    levels, poses = Levels(pixels), np.array([[*template.origin, 0, scale, 1]])
    stage = levels.stage(template, template.score_level)
    ratios = abs(probe.measure(stage, poses, 2.0)[0, probe.CONTRAST]) / stage.points[:, 4]
    gain, shares = np.sort(ratios)[len(ratios) * 2 // 3], score.shares_of(stage.points)
    credits, logs = score.weigh(stage, poses).seen[0] * shares, np.log(ratios / gain + 1e-3)
    deviations = abs(logs - np.average(logs, weights=credits))
    facing = np.cos(np.arctan2(stage.points[:, 3:4], stage.points[:, 2:3]) - np.arange(8) * np.pi / 8) ** 4
    worth = min(0.45 + (credits @ facing / (shares @ facing)).min() / credits.sum(), 1) * (1 - 2.2 * np.log(scale))
    worth *= np.clip(1 - 0.7 * (np.average(deviations, weights=credits) - 0.4), 0.8, 1)
    clutter = score.weigh(stage._replace(points=template.blanks), poses * (1, 1, 1, 1, 0), gain).seen.mean()
    chance = 1.3 * clutter * np.clip(2 * (1.2 - np.average(deviations < 0.3, weights=credits)), 0.3, 1)
    chance += (1 - chance) * score.luck(template, stage.zooms[1])
    assert chance > 0.02
    assert score.judge(template, levels, 0, poses).scores == pytest.approx(
        [worth * (credits.sum() - chance) / (1 - chance)], abs=1e-4
    )


def test_held_edges_are_taken():
    edges, held = (random_points(seed, 48, 10)[:, :4].T.copy() for seed in (4, 5))
    gaps = held[:2, None] - edges[:2, :, None]
    along, across = abs(gaps[0] * held[3] - gaps[1] * held[2]), abs(gaps[0] * held[2] + gaps[1] * held[3])
    taken = ((along < 3) & (across < 1) & (edges[2:].T @ held[2:] > 0.5**0.5)).any(axis=1)
    seen = np.ones(48, np.float32)
    assert 0 < rivals._take(edges, held, (3.0, 1.0), seen) == (~taken).sum() < 48
    assert (seen == ~taken).all()


def test_each_point_is_the_farthest_from_those_before_it():
    points = random_points(6, 200, 50).copy()
    points[:, 4] = 10
    order = [0]
    while len(order) < 30:
        order.append(((points[:, None, :4] - points[order, :4]) ** 2).sum(axis=2).min(axis=1).argmax())
    assert (spread(points, 30) == points[order]).all()
