"""Near-copies share a source, and images that are only alike do not."""

import io

import numpy as np
import pytest
from PIL import Image
from support import data

from handcraft.datasets.copies.signatures import signatures_of
from handcraft.datasets.labelled import read_labelled, read_unlabelled
from handcraft.datasets.seen import remembered, seen_in_training


def mottled(seed, size=(160, 120), grain=10):
    coarse = np.random.default_rng(seed).integers(30, 220, (size[1] // grain, size[0] // grain), np.uint8)
    return np.array(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def noisy(image, random, spread=3):
    return (image + random.normal(0, spread, image.shape)).clip(0, 255).astype(np.uint8)


def saved_again(image):
    Image.fromarray(image).save(stream := io.BytesIO(), "JPEG", quality=40)
    return np.asarray(Image.open(stream))


def sources(images):
    found = [sample.source for sample in read_unlabelled(images).samples]
    numbers = {source: number for number, source in enumerate(dict.fromkeys(found))}
    return [numbers[source] for source in found]


COPIES = {
    "saved again": saved_again,
    "resized": lambda image: np.asarray(Image.fromarray(image).resize((64, 64))),
    "mirrored": np.fliplr,
    "turned": np.rot90,
    "tilted": lambda image: np.asarray(Image.fromarray(image).rotate(4, Image.Resampling.BILINEAR, fillcolor=125)),
    "shifted": lambda image: np.roll(image, (2, 5), (0, 1)),
    "trimmed": lambda image: image[4:-4, 5:-5],
    "darker": lambda image: image // 2,
    "deeper": lambda image: image.astype(np.uint16) * 15,
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_joins_its_original_and_is_known_to_the_model(copy):
    photos = [mottled(seed) for seed in range(8)]
    assert sources([*photos, copy(photos[3])]) == [*range(8), 3]
    kept, tested = remembered(read_unlabelled(photos).samples), read_unlabelled([copy(photos[3]), mottled(99)]).samples
    assert seen_in_training(tested, kept["image_hashes"], kept["image_signatures"]).tolist() == [True, False]


def test_copies_are_found_among_many_more_images_than_candidates():
    photos = [mottled(seed, (48, 48), 6) for seed in range(1500)]
    assert sources([*photos, *(saved_again(np.rot90(photo)) for photo in photos[:100])])[1500:] == list(range(100))


@pytest.mark.parametrize("motion", ["none", "pan", "shake"])
def test_each_video_is_one_source(motion):
    random, frames = np.random.default_rng(0), []
    for seed in range(3):
        scene = mottled(seed, (500, 140))
        for frame in range(120):
            x, y = {"none": (0, 0), "pan": (2 * frame, 0), "shake": random.integers(0, 6, 2)}[motion]
            frames.append(noisy(scene[y : y + 120, x : x + 160], random))
    assert sources(frames) == np.repeat(range(3), 120).tolist()


def test_a_lone_video_is_cut_into_stretches():
    scene = mottled(0, (500, 120))
    found = sources([scene[:, 3 * frame : 3 * frame + 160] for frame in range(100)])
    assert 3 <= len(set(found)) <= 10
    assert np.count_nonzero(np.diff(found)) <= 15


@pytest.mark.parametrize("tables", [1, 3])
def test_scenes_on_one_table_stay_apart(tables):
    random, scenes = np.random.default_rng(0), []
    for index in range(60):
        scenes.append(scene := mottled(index % tables) // 3)
        for x, y in random.integers(0, (144, 104), (4, 2)):
            scene[y : y + 16, x : x + 16] = 230
    assert len(set(sources([noisy(scene, random) for scene in scenes]))) >= 57


def test_identical_parts_in_a_fixture_are_not_taken_for_copies():
    random, part = np.random.default_rng(0), mottled(0)
    trained, tested = (read_unlabelled([noisy(part, random) for _ in range(count)]) for count in (40, 5))
    assert len({sample.source for sample in trained.samples}) == 40
    assert "too alike" in trained.notes[0]
    assert not seen_in_training(tested.samples, *remembered(trained.samples).values()).any()


def test_blank_images_match_only_by_their_pixels():
    assert sources([np.full((9, 9), level, np.uint8) for level in (0, 9, 0, 255)]) == [0, 1, 0, 2]


def test_signatures_never_change():
    """Saved models hold them."""
    places = np.arange(32)
    signature = signatures_of(((places * places[:, None]) % 251).astype(np.uint8)[None])[0]
    assert signature[::16].tolist() == pytest.approx([16, 23, 63, -23, -4, 16, 50, -3], abs=1)


@pytest.mark.parametrize(("name", "fewest", "most"), [("bottle", 200, 209), ("screw", 290, 320), ("magnet", 90, 130)])
def test_real_parts(name, fewest, most):
    """The bottles and screws are different parts, and each magnet recurs at several exposures."""
    assert fewest <= len({sample.source for sample in read_labelled(data(f"defects/{name}")).samples}) <= most
