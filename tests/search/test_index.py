import csv
import dataclasses
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import data
from views import view

import handcraft as hc
from handcraft.evaluation.retrieval import mean_average_precision
from handcraft.io.listing import list_images
from handcraft.search import filling, keypoints, vectors
from handcraft.search.methods import METHODS


@pytest.fixture(scope="module")
def index(photos):
    return hc.Index.build(photos.values())


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"color", "feature"}))
def test_each_method_finds_a_crop_and_survives_a_move(method, folder, photos, tmp_path):
    hc.Index.build(folder, method).save(folder.parent / "all.hci")
    moved = folder.parent.rename(tmp_path / "moved")
    loaded, original = hc.Index.load(moved / "all.hci"), str(moved / folder.name / "coffee.png")
    assert loaded.search(original, 1) == [(original, 1.0)]
    images, scores = zip(*loaded.search(photos["coffee"][10:-10, 20:], 100), strict=True)
    assert images[0] == original
    assert len(set(images)) == 6
    assert 1 > scores[0] > scores[1] >= scores[-1] >= 0


def test_a_file_comes_before_its_copy(folder):
    (folder / "copy.png").write_bytes((folder / "coins.png").read_bytes())
    index = hc.Index.build(folder, "intersection")
    for name in ("coins.png", "copy.png"):
        assert Path(index.search(folder / name)[0].image).name == name


@pytest.mark.parametrize("shapes", [[(1, 1)], [(40, 40, 3), (3, 5000)]])
def test_one_or_two_blank_images(shapes, photos):
    images = [np.zeros(shape, np.uint8) for shape in shapes]
    index = hc.Index.build(images)
    assert [index.search(image)[0] for image in images] == [(row, 1.0) for row in range(len(images))]
    assert all(0 <= match.score < 1 for match in index.search(photos["camera"]))
    assert index.add(photos.values()).search(photos["camera"][20:])[0].image == len(images) + 4


def test_a_huge_turned_grey_copy_is_found(index, photos):
    query = Image.fromarray(photos["astronaut"]).convert("L").rotate(70).resize((3000, 3000), Image.BILINEAR)
    assert index.search(query)[0].image == 0


def test_threads_and_pickling_change_nothing(index, photos):
    queries = [pixels[5:] for pixels in photos.values()]
    expected = [index.search(query) for query in queries]
    hc.set_threads(1)
    again = pickle.loads(pickle.dumps(hc.Index.build(photos.values())))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(again.search, queries)) == expected


def test_add_replaces_changed_files_and_leaves_the_old_index_alone(folder, photos):
    index = hc.Index.build(folder, "vlad")
    assert index.add(folder) is index
    Image.fromarray(photos["rocket"][::-1]).save(folder / "coins.png")
    Image.fromarray(photos["coins"]).save(folder / "a.png")
    grown = index.add(folder)
    assert grown.images == (*index.images, str(folder / "a.png"))
    assert grown.search(photos["rocket"][:5:-1])[0].image == str(folder / "coins.png")
    with pytest.warns(hc.HandcraftWarning, match="coins.png is changed"):
        index.search(photos["coins"])


def test_a_small_index_that_doubles_learns_again(folder):
    grown = hc.Index.build(folder / "astronaut.png", "vlad").add(folder)
    assert grown.search(folder / "coins.png") == hc.Index.build(folder, "vlad").search(folder / "coins.png")


def test_a_growing_index_becomes_compact(index, photos, monkeypatch):
    monkeypatch.setattr(vectors, "_BUDGET", 0)
    monkeypatch.setattr(vectors, "SHORT_LENGTH", 16)
    monkeypatch.setattr(keypoints, "_BUDGET", 30 * 128)
    monkeypatch.setattr(filling, "_BATCH", 12)
    grown = index.add([np.rot90(pixels[:, ::-1], turns) for pixels in photos.values() for turns in range(4)])
    assert grown.contents["appearance"]["vectors"].shape == (30, 16)
    assert grown.contents["keypoints"]["words"].shape == (30, 128)
    assert [grown.search(pixels[8:])[0].image for pixels in photos.values()] == list(range(6))


def test_bad_input_is_named(index, folder, tmp_path):
    (folder / "broken.jpg").write_bytes(b"")
    (tmp_path / "empty").mkdir()
    with pytest.warns(hc.HandcraftWarning, match="broken.jpg"):
        assert len(hc.Index.build(folder, "color")) == 6
    for call, message in [
        (lambda: hc.Index.build([]), "no images"),
        (lambda: hc.Index.build(tmp_path / "empty"), "no images"),
        (lambda: hc.Index.build(tmp_path / "absent"), "no such"),
        (lambda: hc.Index.build(None, "color"), "None"),
        (lambda: hc.Index.build(folder / "broken.jpg", "color"), "none of the images"),
        (lambda: hc.Index.build(folder, "sift"), "vlad"),
        (lambda: hc.Index.load(folder), "is a folder"),
        (lambda: hc.Index.load(folder / "coins.png"), "not a handcraft"),
        (lambda: index.search(folder / "coins.png", 0), "k must"),
        (lambda: index.search(np.zeros((0, 5), np.uint8)), "no pixels"),
    ]:
        with pytest.raises(hc.HandcraftError, match=message):
            call()


def test_every_array_is_checked(index):
    for table, contents in index.contents.items():
        for name, array in contents.items():
            if not isinstance(array, np.ndarray):
                continue
            faulty = [array[:-1], array[..., None]]
            if name in ("counts", "words", "mean", "weights", "bias"):
                faulty.append(np.full_like(array, np.nan if array.dtype.kind == "f" else 60_000))
            for wrong in faulty:
                with pytest.raises(hc.HandcraftError):
                    dataclasses.replace(index, contents={**index.contents, table: {**contents, name: wrong}})


def test_searching_imports_no_training(index, folder):
    index.save(folder / "all.hci")
    script = (
        "import sys, handcraft as hc; print(hc.load(sys.argv[1]).search(sys.argv[2])[0].image,"
        "'sklearn' in sys.modules, 'handcraft.learn.vocabulary' in sys.modules)"
    )
    done = subprocess.check_output([sys.executable, "-c", script, folder / "all.hci", folder / "coins.png"], text=True)
    assert done.split() == ["5", "False", "False"]


def test_objects_from_four_sides(photos):
    random = np.random.default_rng(0)
    ground = np.full((9, 9), 120, np.uint8)
    objects = [pixels for pixels in photos.values() if pixels.ndim == 3]
    views = [view(pixels, ground, random, (320, 240)) for pixels in objects for _ in range(4)]
    index = hc.Index.build(views)
    right = [sum(match.image // 4 == row // 4 for match in index.search(views[row], 4)) for row in range(16)]
    assert np.mean(right) >= 3.85


def test_photos():
    index = hc.Index.build(list_images(data("photos"))[::2])
    rankings = {query: [match.image for match in index.search(query, 300)] for query in index.images[::5]}
    assert mean_average_precision(rankings, {image: Path(image).parent for image in index.images}) >= 0.7


def test_places():
    places = data("places")
    index, truth = hc.Index.build(places / "ref"), (places / "ground_truth.csv").read_text().splitlines()
    right = [
        str(int(Path(index.search(places / f"query/{int(query):07}.jpg")[0].image).stem)) in references.split()
        for query, references in csv.reader(truth[1:])
    ]
    assert np.mean(right) >= 0.88


def test_gone_and_changed_files_are_no_matches_but_a_copied_folder_is_unchanged(folder, photos, tmp_path):
    hc.Index.build(folder, "color").save(folder / "all.hci")
    assert str(tmp_path).encode() not in (folder / "all.hci").read_bytes()
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    assert len(hc.load(copy / "all.hci").search(photos["coins"], 9)) == 6
    (copy / "coins.png").unlink()
    shutil.copy(copy / "rocket.png", copy / "camera.png")
    with pytest.warns(hc.HandcraftWarning, match=r"coins.png is gone.*camera.png is changed"):
        matches = hc.load(copy / "all.hci").search(photos["coins"], 4)
    assert {Path(image).stem for image, _ in matches} == {"astronaut", "coffee", "chelsea", "rocket"}
    with pytest.warns(hc.HandcraftWarning, match="all the index's files are gone"):
        assert len(hc.load(shutil.copy(copy / "all.hci", tmp_path)).search(photos["coins"], 9)) == 6


def test_ids_outlast_other_images(folder, photos, tmp_path):
    index = hc.Index.build([folder / "coins.png", photos["camera"], photos["rocket"], photos["coffee"]], "color")
    index.without([folder / "coins.png", 3]).save(tmp_path / "all.hci")
    later = pickle.loads(pickle.dumps(hc.load(tmp_path / "all.hci"))).add([photos["chelsea"]])
    assert later.images == (1, 2, 4)
    assert later.search(photos["rocket"])[0].image == 2


def test_saving_never_loses_another_writers_images(photos, tmp_path):
    hc.Index.build([photos["coins"]], "color").save(path := tmp_path / "all.hci")
    first, second = hc.load(path), hc.load(path)
    for _ in range(2):
        first.add([photos["rocket"]]).save(path)
    with pytest.raises(hc.HandcraftError, match="changed since it was loaded"):
        second.add([photos["camera"]]).save(path)


@pytest.mark.parametrize("saved", ["deep/er/all.hci", "door/all.hci", "link.hci"])
def test_an_index_is_the_same_through_links(folder, tmp_path, saved):
    (tmp_path / "deep" / "er").mkdir(parents=True)
    (tmp_path / "door").symlink_to("deep/er")
    (tmp_path / "link.hci").symlink_to("deep/er/all.hci")
    (index := hc.Index.build(folder, "color")).save(tmp_path / saved)
    for name in "deep/er/all.hci", "door/all.hci", "link.hci":
        assert hc.load(tmp_path / name).images == index.images


def test_only_the_same_thing_or_no_match(index, photos):
    assert [match.image for match in index.search(np.rot90(photos["astronaut"][30:, 50:]), same=True)] == [0]
    assert hc.Index.build([photos["coffee"], photos["coins"]]).search(photos["astronaut"], same=True) == []
    with pytest.raises(hc.HandcraftError, match="auto or words"):
        hc.Index.build([photos["coins"]], "color").search(photos["coins"], same=True)


def test_an_index_keeps_its_settings_when_they_are_retuned(index, photos, tmp_path, monkeypatch):
    index.save(tmp_path / "all.hci")
    expected = index.search(photos["rocket"][9:])
    monkeypatch.setattr(vectors.AppearanceTable, "ENCODER", hc.VLAD(hc.DenseSIFT(), words=8))
    monkeypatch.setattr(vectors.AppearanceTable, "side", 128)
    monkeypatch.setattr(keypoints.KeypointTable, "detector", hc.SIFT(limit=50))
    assert hc.load(tmp_path / "all.hci").search(photos["rocket"][9:]) == expected


@pytest.mark.parametrize("method", ["auto", "words", "vlad"])
def test_unrelated_images_score_low_wherever_they_rank(photos, method):
    index = hc.Index.build([photo for name, photo in photos.items() if name != "astronaut"], method)
    assert index.search(photos["astronaut"])[0].score < 0.45
    first, second = index.search(photos["coffee"][10:-10, 20:], 2)
    assert first.score > 0.6
    assert second.score < 0.45
