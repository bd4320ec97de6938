"""A detector from one example, as users call it."""

import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import parts
import pytest
from parts import bar, bracket, drilled_ring, example, gear, keyed_gear, notched_ring, ring, scene
from PIL import Image
from scipy import ndimage
from skimage import data as pictures
from support import data

import handcraft as hc
from handcraft.datasets.drawn import draw_part
from handcraft.detect.geometry import wrapped


@cache
def model(part, **options):
    return hc.train_detector(example(part), **options)


def poses(found):
    """Rows of x, y and angle, from left to right."""
    rows = np.column_stack([found.corners.mean(axis=1), found.angles])
    return rows[rows[:, 0].argsort()]


def save(pixels, path):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


@pytest.mark.parametrize("seed", range(6))
def test_the_pose_is_right_to_a_small_fraction_of_a_pixel(seed):
    x, y, angle = np.random.default_rng(seed).uniform((80, 80, -179), (320, 220, 179))
    found = model(bracket).detect(scene([(bracket, x, y, angle)], ground=np.linspace(120, 230, 400), noise=3))
    assert poses(found) == pytest.approx(np.array([[x, y, angle]]), abs=0.04)
    top_left = complex(x, y) - (60 + 60j) * np.exp(-1j * np.radians(angle))
    assert found.corners[0, 0] == pytest.approx([top_left.real, top_left.imag], abs=0.1)


def test_a_box_in_a_photo_is_found_after_a_quarter_turn_in_other_light():
    photo = pictures.camera()
    found = hc.train_detector(photo, object=(180, 70, 140, 120)).detect(np.rot90(photo // 2 + 40))
    assert poses(found) == pytest.approx(np.array([[130, 512 - 250, 90]]), abs=0.03)


@pytest.mark.parametrize(
    ("change", "low", "high"),
    [
        (lambda pixels: pixels // 6, 0.95, 1),
        (lambda pixels: 255 - pixels, 0.85, 0.95),
        (lambda pixels: ndimage.gaussian_filter(pixels, 2.5), 0.8, 1),
        (lambda pixels: np.where(np.arange(300)[:, None] < 132, 200, pixels).astype(np.uint8), 0.55, 0.8),
        (lambda pixels: pixels[:, :200], 0.55, 0.85),
    ],
    ids=["dark", "inverted", "blurred", "hidden", "cut"],
)
def test_the_score_is_about_the_share_that_is_seen(change, low, high):
    found = model(bracket).detect(change(scene([(bracket, 200, 150, 0)])))
    assert poses(found) == pytest.approx(np.array([[200, 150, 0]]), abs=0.5)
    assert low <= found.scores[0] <= high


def test_overlapping_copies_are_found_in_clutter_and_nothing_else_is():
    ground, placed = pictures.camera()[100:400, :400] * 0.6 + 100, [(100, 90, 10), (230, 180, -70), (245, 170, 120)]
    found = model(bracket).detect(scene([(bracket, *pose) for pose in placed], ground=ground, shade=30))
    assert poses(found) == pytest.approx(np.array(placed), abs=0.2)
    assert not len(model(bracket).detect(ground.astype(np.uint8)))


@pytest.mark.parametrize(
    ("part", "expected"), [(gear, 10), (ring, 0), (bar, -80), (keyed_gear, 100), (notched_ring, 100)]
)
def test_a_symmetric_part_is_found_once_at_its_least_angle_unless_a_mark_tells(part, expected):
    found = model(part).detect(scene([(part, 200.4, 150.2, 100)], noise=2))
    assert poses(found) == pytest.approx(np.array([[200.4, 150.2, expected]]), abs=0.2)


def test_only_the_range_of_angles_is_sought():
    image = scene([(bracket, 100, 150, 25), (bracket, 300, 150, -170)])
    assert model(bracket, angles=(-30, 30)).detect(image).angles == pytest.approx([25], abs=0.1)
    assert model(bracket, angles=(170, 200)).detect(image).angles == pytest.approx([-170], abs=0.1)


def test_scales_are_sought_if_asked_for_and_measured():
    image = scene([(bracket, 80, 150, 25, 0.6), (bracket, 270, 150, -100, 1.7)])
    assert not len(model(bracket).detect(image))
    found = model(bracket, scales=(0.5, 2)).detect(image)
    sides = np.linalg.norm(found.corners[:, 1] - found.corners[:, 0], axis=1)
    assert sorted(sides / parts.SIDE) == pytest.approx([0.6, 1.7], abs=0.003)
    assert len(model(bracket, scales=(0.5, 2)).detect(image, min_size=150)) == 1


@pytest.mark.parametrize("pattern", ["{}.png", "{}/one.png"])
def test_classes_that_are_parts_of_each_other_are_told_apart(tmp_path, pattern):
    kinds = [ring, drilled_ring, gear, keyed_gear]
    for part in kinds:
        save(example(part), tmp_path / pattern.format(part.__name__))
    image = scene([(part, 70 + 120 * place, 80, 50 * place) for place, part in enumerate(kinds)], (500, 160), noise=3)
    found = hc.train_detector(tmp_path).detect(image)
    assert found.labels[found.boxes[:, 0].argsort()].tolist() == [part.__name__ for part in kinds]


def test_an_annotated_set_with_one_box_to_a_class_is_single_examples(tmp_path):
    save(scene([(bracket, 100, 150), (gear, 300, 150)]), tmp_path / "tray.png")
    boxes = [{"id": n, "image_id": 1, "category_id": n, "bbox": [200 * n - 160, 90, 120, 120]} for n in (1, 2)]
    images = [{"id": 1, "file_name": "tray.png", "width": 400, "height": 300}]
    classes = [{"id": 1, "name": "bracket"}, {"id": 2, "name": "gear"}]
    (tmp_path / "set.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": classes}))
    found = hc.train_detector(tmp_path / "set.json").detect(scene([(bracket, 200, 100, 70)]))
    assert found.labels.tolist() == ["bracket"]
    assert poses(found) == pytest.approx(np.array([[200, 100, 70]]), abs=0.05)


@pytest.mark.parametrize("margin", [0, 5])
def test_transparent_pixels_count_for_nothing(tmp_path, margin):
    alpha = ndimage.maximum_filter(parts.cover(bracket, (120, 120), 60, 60), 2 * margin + 1) * 255
    grey, results = example(bracket) if margin else np.full((120, 120), 60), []
    for hidden in (0, pictures.camera()[100:220, 200:320]):
        layers = np.dstack([np.where(alpha > 0, grey, hidden)] * 3 + [alpha]).astype(np.uint8)
        results.append(hc.train_detector(save(layers, tmp_path / "a.png")).detect(scene([(bracket, 200, 150, 33)])))
    assert results[0].records() == results[1].records()
    assert poses(results[0]) == pytest.approx(np.array([[200, 150, 33]]), abs=0.1)
    assert results[0].scores[0] > 0.95


def test_a_plain_part_that_is_cut_out_keeps_its_outline_beside_its_details():
    key, hook = (draw_part(name).reduce(3) for name in ("key", "hook"))
    tray = Image.new("RGB", (300, 120), (60, 60, 60))
    tray.paste(key, (30, 40), key)
    tray.paste(hook, (170, 40), hook)
    assert poses(hc.train_detector(key).detect(tray)) == pytest.approx(np.array([[78, 60, 0]]), abs=0.2)


def test_the_border_of_a_shaped_region_of_a_photo_is_no_edge():
    photo, alpha = pictures.camera(), parts.cover(bracket, (120, 120), 60, 60) * 255
    region = np.dstack([photo[90:210, 200:320]] * 3 + [alpha]).astype(np.uint8)
    assert hc.train_detector(region).detect(photo).scores == pytest.approx([1], abs=0.1)


def test_fine_stripes_do_not_hide_a_part_from_the_coarse_search():
    bolt, tray = draw_part("bolt").reduce(3), Image.new("RGB", (200, 200), (60, 60, 60))
    tray.paste(bolt, (52, 80), bolt)
    detector = hc.train_detector(bolt)
    found = [detector.detect(tray.rotate(angle, Image.Resampling.BICUBIC)).angles for angle in range(0, 180, 25)]
    assert np.concatenate(found) == pytest.approx(range(0, 180, 25), abs=0.6)


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (scene([], (80, 80)), "no edges"),
        (scene([], (80, 80), noise=4), "edges"),
        (example(bracket)[::20, ::20], "too small"),
        (np.zeros((50, 50, 4), np.uint8), "transparent"),
        (scene([(lambda z: z.real > 0, 30, 30, 20)], (60, 60), noise=2), "straight line"),
        (scene([(lambda z: abs(z.real) < 4, 30, 30, 45)], (60, 60)), "straight line"),
        (scene([(lambda z: abs(z) < 50, 0, 0)], (70, 70)), "arcs"),
    ],
)
def test_an_example_that_gives_no_pose_is_refused(pixels, reason):
    with pytest.raises(hc.HandcraftError, match=reason):
        hc.train_detector(pixels)


@pytest.mark.parametrize(
    "options", [{"angles": (30, -30)}, {"angles": 5}, {"scales": (0, 1)}, {"object": (100, 0, 50, 50)}, {"object": "a"}]
)
def test_bad_options_are_named(options):
    with pytest.raises(hc.HandcraftError, match=next(iter(options))):
        hc.train_detector(example(bracket), **options)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (9, 9), (40, 3, 3)])
def test_a_tiny_image_holds_nothing(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert model(bracket, scales=(0.5, 2)).detect(pixels).corners.shape == (0, 4, 2)


def test_copies_of_the_model_and_any_number_of_threads_agree(tmp_path):
    detector, image = model(keyed_gear), scene([(keyed_gear, 200, 150, 77), (keyed_gear, 600, 400, 5)], (700, 600))
    detector.save(tmp_path / "gear.hcm")
    expected = detector.detect(image).records()
    try:
        for threads, copy in [(1, hc.load(tmp_path / "gear.hcm")), (3, pickle.loads(pickle.dumps(detector)))]:
            hc.set_threads(threads)
            assert copy.detect(image).records() == expected
    finally:
        hc.set_threads(None)


@pytest.mark.parametrize("damage", [{"score_level": 9}, {"symmetry": 0}, {"counts": [1, 2]}, {"scales": (1, 99)}])
def test_a_damaged_template_is_refused(damage):
    with pytest.raises(hc.HandcraftError):
        replace(model(bracket).templates[0], **damage)


def test_explain_shows_which_points_matched():
    image = scene([(bracket, 200, 150, 0)])
    image[:125] = 200
    why = hc.explain(model(bracket), image)
    assert why.heat.sum() + why.base == pytest.approx(why.total)
    assert why.seen[why.points[:, 1] < 120].max() < 0.5 < why.seen[why.points[:, 1] > 130].min()
    assert (np.asarray(why.draw()) == (255, 32, 32)).all(axis=2).any()
    assert hc.explain(model(bracket), image, box=(0, 0, 60, 60)).score == 0
    assert (np.asarray(hc.draw_model(model(bracket))) == (0, 184, 64)).all(axis=2).any()


@pytest.mark.parametrize(("name", "count"), [("clips", 3), ("leds", 36), ("bearing", 24), ("crosses", 4)])
def test_every_part_of_the_patterns_is_found_and_nothing_in_photos(name, count):
    detector = hc.train_detector(data("patterns") / name / "example.png")
    assert len(detector.detect(data("patterns") / name / "scene.png")) == count
    assert not any(len(detector.detect(photo)) for photo in sorted(data("backgrounds").glob("*.jpg"))[::100])


@pytest.mark.parametrize("angle", [45, 78, 108])
def test_the_crosses_are_found_in_a_turned_scene_although_one_is_a_tenth_larger(angle):
    turned = Image.open(data("patterns/crosses/scene.png")).convert("L").rotate(angle, Image.Resampling.BICUBIC, True)
    assert len(hc.train_detector(data("patterns/crosses/example.png")).detect(turned)) == 4


def test_one_screw_finds_others_the_right_way_round():
    first, *others = sorted(data("defects/screw/train/good").glob("*.jpg"))[:4]
    angles = np.concatenate([hc.train_detector(first).detect(other).angles for other in others])
    assert wrapped(angles - (146, 33, 168)) == pytest.approx([0, 0, 0], abs=6)
