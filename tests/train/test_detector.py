"""Training from end to end, on drawn scenes."""

import json
import pickle
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from support import command_line, run

import handcraft as hc
from handcraft.datasets.drawn import draw_scene, write_scenes
from handcraft.detect.detections import iou
from handcraft.models import file
from handcraft.models.migrations import FORMAT_VERSION

SHAPES = ["left arrow", "left arrow", "right arrow", "right arrow", "disk", "star"]


def scenes(folder, count, labels, shapes=SHAPES, **options):
    random = np.random.default_rng(count)
    return write_scenes(
        folder, [draw_scene(random, shapes, (240, 200), (36, 52), **options) for _ in range(count)], labels
    )


class Notes(hc.Progress):
    text = ""

    def note(self, message):
        self.text += message + "\n"


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    return [
        scenes(tmp_path_factory.mktemp("scenes"), count, ["left arrow", "right arrow", "star"]) for count in (24, 10)
    ]


@pytest.fixture(scope="module")
def arrows(sets):
    return hc.train_detector(sets[0], label=["left arrow", "right arrow"])


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("données"), np.random.default_rng(0)
    (folder / "crops").mkdir()
    (folder / "backgrounds").mkdir()
    for number in range(100):
        picture, [(_, box)] = draw_scene(random, ["star"], (70, 70), (40, 44))
        picture.crop(tuple(box)).resize((36, 36)).save(folder / f"crops/猫 {number}.png")
    for number in range(20):
        draw_scene(random, SHAPES[:5], (240, 200))[0].convert("L").save(folder / f"backgrounds/{number}.jpg")
    return folder


@pytest.mark.filterwarnings("ignore::handcraft.HandcraftWarning")
def test_mirror_twins_stay_apart_and_boxes_fit(arrows, sets):
    result = hc.evaluate(arrows, sets[1], iou=0.7)
    assert arrows.labels == ("left arrow", "right arrow")
    assert min(result.average_precision, result.precision, result.recall) > 0.9
    assert arrows.training["validation"]["objects"] >= 16


@pytest.mark.filterwarnings("ignore::handcraft.HandcraftWarning")
@pytest.mark.parametrize("method", ["haar", "lbp", "hog", "channels"])
def test_every_method_learns_from_crops(crops, sets, method, tmp_path):
    notes = Notes()
    stages = {"haar": 10, "lbp": 10}.get(method, 3)
    model = hc.train_detector(
        crops / "crops", backgrounds=crops / "backgrounds", label="star", method=method, stages=stages, progress=notes
    )
    model.save(tmp_path / "猫.hcm")
    assert hc.evaluate(tmp_path / "猫.hcm", sets[1]).average_precision > 0.85
    assert "Stopped: " in notes.text
    assert "scans from 29 pixels up" in notes.text
    assert ("Training in grey" in notes.text) == (method == "channels")


@pytest.mark.parametrize("method", ["haar", "hog", "channels"])
def test_the_seed_decides_and_threads_do_not(sets, method, tmp_path):
    for threads in (1, 3):
        hc.set_threads(threads)
        hc.train_detector(sets[1], label="star", method=method, stages=2).save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_a_weak_detector_still_reports_objects(crops):
    model = hc.train_detector(crops / "crops", backgrounds=crops / "backgrounds", method="haar", stages=1)
    assert model.training["validation"]["recall"] > 0


def test_rotations_are_learned_from_upright_examples(tmp_path):
    upright = scenes(tmp_path / "upright", 16, ["left arrow"], ["left arrow"] * 2 + ["disk", "star"])
    turned = scenes(tmp_path / "turned", 10, ["left arrow"], ["left arrow"] * 2 + ["disk", "star"], tilt=180)
    assert hc.evaluate(hc.train_detector(upright, rotations=True, stages=4), turned).average_precision > 0.85


def test_an_object_cut_by_the_edge_is_found(arrows):
    picture, [(_, box)] = draw_scene(np.random.default_rng(3), ["left arrow"], (240, 200), (48, 50))
    cut = int(box[2] - 8)
    found = arrows.detect(np.asarray(picture)[:, :cut], threshold=0)[0]
    assert found.labels[0] == "left arrow"
    assert iou(found.boxes, np.array([[*box[:2], cut, box[3]]])).item() > 0.7


def test_a_model_is_the_same_in_threads_pickled_and_stored(arrows, sets, tmp_path):
    images = [hc.read_image(path)[: 200 - 7 * index] for index, path in enumerate(sorted(sets[1].parent.glob("*.jpg")))]
    expected = [arrows.detect(image, threshold=0).records() for image in images]
    arrows.save(tmp_path / "model")
    for model in (arrows, pickle.loads(pickle.dumps(arrows)), hc.load(tmp_path / "model")):
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(lambda image, model=model: model.detect(image, threshold=0).records(), images * 3)
        assert list(found) == expected * 3


@pytest.mark.parametrize("shape", [(0, 0), (0, 50, 3), (1, 1), (3, 900), (900, 2, 3), (40, 40)])
def test_tiny_and_blank_images_hold_nothing(arrows, shape):
    assert arrows.detect(np.zeros(shape, np.uint8)).boxes.shape == (0, 4)


def test_size_limits(arrows, sets):
    image = sets[1].parent / "scene-000.jpg"
    assert len(arrows.detect(image, min_size=25, max_size=60)) == 4
    assert len(arrows.detect(image, min_size=90)) == len(arrows.detect(image, max_size=20)) == 0
    with pytest.raises(hc.HandcraftError, match="max_size"):
        arrows.detect(image, min_size=50, max_size=20)


def test_damaged_model_files_are_refused(arrows, tmp_path):
    path = tmp_path / "model.hcm"
    arrows.save(path)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    flipped = [
        whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]
        for at in random.integers(len(whole) // 2, len(whole), 10)
    ]
    for content in (b"", whole[:7], whole[:200], whole[:-1], pickle.dumps(print), *flipped):
        path.write_bytes(content)
        with pytest.raises(hc.HandcraftError, match=r"model\.hcm"):
            hc.load(path)


@pytest.mark.parametrize("fault", ["cell", "class", "version"])
def test_a_file_with_a_valid_checksum_is_still_checked(arrows, tmp_path, fault):
    arrays = {}
    description = json.dumps(file._describe(arrows, arrays))
    if fault == "cell":
        cells = next(name for name, array in arrays.items() if array.dtype == np.uint16)
        arrays[cells] = np.full_like(arrays[cells], 60_000)
    description = description.replace('"soft-cascade"', '"Popen"') if fault == "class" else description
    header = {
        "version": FORMAT_VERSION + (fault == "version"),
        "checksum": file._checksum(description, arrays),
        "model": description,
    }
    safetensors.numpy.save_file(arrays, tmp_path / "model", {"handcraft": json.dumps(header)})
    with pytest.raises(
        hc.HandcraftError, match={"cell": "outside its window", "class": "Popen", "version": "upgrade"}[fault]
    ):
        hc.load(tmp_path / "model")


def test_odd_boxes_and_a_lone_class_are_named_and_left_out(tmp_path):
    path = scenes(tmp_path, 12, ["star"])
    content = json.loads(path.read_text())
    content["categories"].append({"id": 7, "name": "lone"})
    for number, (category, box) in enumerate([(0, [5, 5, 20, 70]), (0, [100, 5, 4, 4]), (7, [200, 150, 30, 30])]):
        content["annotations"].append({"id": 99 + number, "image_id": number, "category_id": category, "bbox": box})
    path.write_text(json.dumps(content))
    notes = Notes()
    assert hc.train_detector(path, stages=1, progress=notes).labels == ("star",)
    for expected in ("lone: left out", "unusual shape, in ", "scene-000", "too small for the window, in ", "scene-001"):
        assert expected in notes.text


def test_a_class_with_two_shapes_gets_two_windows(tmp_path):
    path = scenes(tmp_path, 12, ["key", "star"], ["key", "key", "star", "star"])
    content = json.loads(path.read_text())
    for annotation in content["annotations"]:
        annotation["category_id"] = 0
    path.write_text(json.dumps(content))
    model = hc.train_detector(path, stages=3)
    assert sorted(round(each.frame.object[0] / each.frame.object[1]) for each in model.templates) == [1, 3]
    assert len(model.detect(tmp_path / "scene-000.jpg")) == 4


def test_twelve_bit_files_train_and_detect(tmp_path):
    path = scenes(tmp_path, 12, ["star"])
    for image in tmp_path.glob("*.jpg"):
        Image.fromarray(np.asarray(Image.open(image).convert("L")).astype(np.uint16) * 16).save(
            image.with_suffix(".png")
        )
        image.unlink()
    path.write_text(path.read_text().replace(".jpg", ".png"))
    model = hc.train_detector(path, stages=3)
    assert model.bits == 12
    assert len(model.detect(tmp_path / "scene-000.png")) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give backgrounds"),
        ({"method": "sift"}, "auto, haar"),
        ({"window": (500, 500)}, "past the limit"),
        ({"stages": 0}, "stages"),
    ],
)
def test_bad_requests_are_refused_before_any_work(crops, options, message):
    with pytest.raises(hc.HandcraftError, match=message):
        hc.train_detector(crops / "crops", **options)


def test_ctrl_c_keeps_the_old_model_and_the_finished_stages(crops, tmp_path):
    output = tmp_path / "model.hcm"
    hc.load("face").save(output)
    old = output.read_bytes()
    arguments = (
        "train",
        "detector",
        crops / "crops",
        "--backgrounds",
        crops / "backgrounds",
        "--method",
        "haar",
        "-o",
        output,
    )
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command_line(*arguments), stderr=subprocess.PIPE, encoding="utf-8", **restore) as process:
        next(line for line in process.stderr if line.split()[:1] == ["2"])
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()
    assert process.returncode == 130
    assert output.read_bytes() == old
    assert "model.unfinished.hcm" in message
    assert "Traceback" not in message
    assert "detection rate" in run("inspect", tmp_path / "model.unfinished.hcm").stdout


@pytest.mark.parametrize("name", ["annotations.json", "scene-000.jpg"])
def test_the_model_never_replaces_the_data(tmp_path, name):
    scenes(tmp_path, 2, ["star"])
    before = (tmp_path / name).read_bytes()
    done = run("train", "detector", tmp_path, "--stages", "1", "-o", tmp_path / name)
    assert "is not a handcraft model" in done.stderr
    assert (tmp_path / name).read_bytes() == before


def test_labelled_images_are_never_mined_as_backgrounds(sets, crops):
    notes = Notes()
    options = {"label": "star", "stages": 1, "method": "lbp"}
    detector = hc.train_detector(sets[1], backgrounds=sets[1].parent, progress=notes, **options)
    assert "also among the labelled images, left out (10)" in notes.text
    assert detector.training["backgrounds"] == 0
    assert np.array_equal(
        detector.templates[0].scorer.leaves, hc.train_detector(sets[1], **options).templates[0].scorer.leaves
    )
    with pytest.raises(hc.HandcraftError, match="the crops themselves"):
        hc.train_detector(crops / "crops", backgrounds=crops / "crops")


def test_a_label_is_not_silently_dropped_for_a_dataset(sets):
    with pytest.raises(hc.HandcraftError, match="give them to read_dataset"):
        hc.train_detector(hc.read_dataset(sets[1]), label="star")
