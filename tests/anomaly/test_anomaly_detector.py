import json
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from goods import bracket, circuit, cloth, save_set
from PIL import Image
from typer.testing import CliRunner

import handcraft as hc
from handcraft.anomaly.margins import between_margins
from handcraft.cli.commands import app
from handcraft.datasets.inspected import flaw_mask, is_flawed, read_inspected
from handcraft.detect.detections import intersections
from handcraft.evaluation.anomalies import auroc
from handcraft.train.anomaly import lessons, perceptrons
from handcraft.train.anomaly.threshold import most_false_alarms, strays, threshold_for

FLAWS = ("scratch", "hole", "chip")


@pytest.fixture(scope="module", autouse=True)
def _short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lessons, "_LESSONS", 60)
        patch.setattr(perceptrons, "_ROUNDS", (100, 150))
        yield


def goods(draw, count, seed=0):
    random = np.random.default_rng(seed)
    return [draw(random)[0] for _ in range(count)]


@pytest.fixture(scope="module")
def brackets(tmp_path_factory):
    test = {"good": 8, **dict.fromkeys(FLAWS, 2)}
    return save_set(tmp_path_factory.mktemp("brackets"), bracket, np.random.default_rng(0), {"good": 12}, test)


@pytest.fixture(scope="module")
def model(brackets):
    return hc.train_anomaly(brackets)


def assert_finds(model, draw, flaws, count=3):
    random = np.random.default_rng(9)
    assert sum(model.detect(draw(random)[0]).anomalous for _ in range(2 * count)) <= 1
    for flaw in flaws * count:
        image, box = draw(random, flaw)
        result = model.detect(image)
        assert result.anomalous and intersections(result.boxes[:1], np.array([box])).all(), flaw
        assert result.map.shape == image.shape[:2] and result.map.max() == pytest.approx(result.score, abs=0.05)
        y, x = np.unravel_index(result.map.argmax(), result.map.shape)
        assert box[0] - 12 <= x <= box[2] + 12 and box[1] - 12 <= y <= box[3] + 12


def test_a_part_that_lies_anyhow_is_aligned_and_only_train_is_read(model):
    assert "lies anyhow" in model.describe()[2] and model.training.images == 12
    assert_finds(model, bracket, FLAWS)


def test_a_part_is_aligned_without_its_edges_too(model):
    framing = replace(model.framing, alignment=replace(model.framing.alignment, template=None))
    for image in goods(bracket, 10, 5):
        assert abs(framing.view(image).to_image - model.framing.view(image).to_image).max() < 1.5


def test_five_images_of_a_part_in_a_fixture():
    draw = partial(bracket, anyhow=False)
    model = hc.train_anomaly(goods(draw, 5))
    assert "fixture" in model.describe()[2] and "up to 45.1%" in model.describe()[3]
    assert_finds(model, draw, FLAWS)


def test_one_image_of_a_circuit_board():
    model = hc.train_anomaly(goods(circuit, 1)[0])
    assert "altered copies" in model.describe()[3]
    assert_finds(model, circuit, ("open", "short", "pad"))


def test_a_compact_model_is_small_and_still_finds_large_flaws():
    draw = partial(bracket, anyhow=False)
    model = hc.train_anomaly(goods(draw, 12), compact=True)
    assert np.prod(model.framing.window or model.framing.size) < 9000 and len(model.judge.perceptrons) == 2
    assert max(len(bank.patches) for bank in model.banks) <= 256
    assert_finds(model, draw, ("hole",))


def test_a_line_scan_keeps_its_threads():
    draw = partial(cloth, size=(4096, 256))
    model = hc.train_anomaly(goods(draw, 5))
    assert "a texture" in model.describe()[2] and "4096x256" in model.describe()[2]
    assert_finds(model, draw, ("thread", "stain"), 1)
    assert not model.detect(cloth(np.random.default_rng(1), size=(500, 300))[0]).anomalous


@pytest.mark.parametrize("grey", [0, 250])
@pytest.mark.parametrize(("left", "right", "kept"), [(0, 0, (0, 1024)), (80, 0, (104, 1024)), (400, 64, (424, 936))])
def test_blank_ends_are_found(grey, left, right, kept):
    image = cloth(np.random.default_rng(0), size=(1024, 128))[0]
    image[:, :left] = image[:, 1024 - right :] = grey
    assert between_margins(image) == between_margins(image.T)[::-1] == (slice(0, 128), slice(*kept))


def test_a_scan_with_margins_shows_faint_threads_and_is_flawed_if_blank():
    def scan(random, flaw=None):
        image, box = cloth(random, size=(2048, 128))[0], None
        image[:, : random.integers(100, 600)] = 250
        if flaw:
            image[:, 1500:1502], box = image[:, 1500:1502] * 0.75, (1500, 0, 1502, 128)
        return image, box

    model = hc.train_anomaly(goods(scan, 8))
    assert "a texture between blank margins" in model.describe()[2]
    assert_finds(model, scan, ("thread",))
    scrap = goods(scan, 1)[0]
    scrap[:, :1900] = 250
    for image in scrap, *(np.full_like(scrap, grey) for grey in (0, 140, 250)):
        assert model.detect(image).anomalous


def test_light_is_no_flaw_but_a_missing_part_a_black_frame_and_another_product_are(model):
    image = goods(bracket, 1, 7)[0]
    for gain in 0.75, 1.2, np.linspace(0.9, 1.1, 192)[:, None]:
        assert not model.detect((image * gain).astype(np.uint8)).anomalous
    for other in np.full_like(image, (38, 42, 48)), image * 0, goods(circuit, 1)[0], image[..., ::-1], image[:1, :1]:
        result = model.detect(other)
        assert result.anomalous and len(result.boxes) and 0.5 < result.score < 1


def test_bad_images_among_the_good_are_named_and_left_out():
    random = np.random.default_rng(3)
    model = hc.train_anomaly([*goods(bracket, 18), bracket(random, "hole")[0], np.zeros((192, 192, 3), np.uint8)])
    assert model.left_out == ("image 18", "image 19") and "image 18; image 19" in "".join(model.describe())
    assert_finds(model, bracket, FLAWS, 1)


def test_known_flaws_are_learned_and_new_kinds_still_flagged(tmp_path):
    model = hc.train_anomaly(
        save_set(tmp_path, cloth, np.random.default_rng(0), {"good": 12, "thread": 6}, {"good": 1})
    )
    assert (model.training.validation["flawed"], model.training.validation["caught"]) == (6, 6)
    assert_finds(model, cloth, ("thread", "stain"))


def test_a_region_hides_the_rest_and_threads_change_nothing():
    images, models = goods(cloth, 6), []
    for threads in 1, 3:
        hc.set_threads(threads)
        models.append(hc.train_anomaly(images, region=(128, 16, 100, 96)))
    image = goods(cloth, 1, 4)[0]
    image[:, :120] = 0
    assert models[0].detect(image).score == models[1].detect(image).score < 0.5
    image[60:70, 180:190] = 0
    result = models[0].detect(image)
    assert intersections(result.boxes[:1], np.array([[180, 60, 190, 70]])) > 50 and not result.map[:, :126].any()
    with pytest.raises(hc.HandcraftError, match="does not fit in an image of 100x128"):
        models[0].detect(image[:, :100])


def test_a_saved_or_pickled_model_gives_the_same_results(model, tmp_path):
    model.save(tmp_path / "m.hcm")
    image = bracket(np.random.default_rng(1), "chip")[0]
    for copy in hc.load(tmp_path / "m.hcm"), pickle.loads(pickle.dumps(model)):
        assert isinstance(copy, hc.AnomalyDetector) and (copy.detect(image).map == model.detect(image).map).all()
    assert [each.anomalous for each in model.stream([image], threshold=1)] == [False]


def test_a_damaged_model_is_refused(model):
    bank = model.banks[1]
    for part, change in [
        (model, {"banks": model.banks[:3]}),
        (bank, {"radii": bank.radii * 0}),
        (bank, {"means": bank.means[1:]}),
        (model.framing, {"window": (1 << 16, 1 << 16)}),
        (model.framing, {"alignment": None}),
        (model.judge, {"perceptrons": ()}),
        (model, {"framing": replace(model.framing, window=(64, 64))}),
        (model, {"banks": model.banks[::-1]}),
    ]:
        with pytest.raises(hc.HandcraftError):
            replace(part, **change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarms": 2}, "false_alarms"),
        ({"region": (0, 0, 5)}, "region must be"),
        ({"region": (0, 0, 999, 99)}, "image 0: the region"),
        ({"labels": ["crack", "dent"]}, "all 2 images are flawed"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(hc.HandcraftError, match=message):
        hc.train_anomaly(goods(cloth, 2), **options)


def test_blank_and_tiny_images_can_be_learned():
    for image in np.full((40, 40), 200, np.uint8), goods(cloth, 1)[0][:9, :13]:
        model = hc.train_anomaly([image] * 3)
        assert not model.detect(image).anomalous and model.detect(image * 0).anomalous


def test_evaluation_and_explanation(model, brackets):
    result = hc.evaluate(model, brackets)
    assert (result.image_auroc, result.caught, len(result.good)) == (1, 6, 8) and result.pixel_auroc > 0.95
    assert result.kinds["hole"] == {"images": 2, "caught": 2, "image_auroc": 1}
    why = hc.explain(model, bracket(np.random.default_rng(2), "hole")[0])
    assert why.heat.sum() + why.base == pytest.approx(why.total) and why.patch.shape == why.nearest.shape
    assert "data:image" in why.result._repr_html_()


def test_the_commands(brackets, tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    file, image = tmp_path / "line.hcm", brackets / "test/chip/test-00.png"
    run("train", "anomaly", brackets / "train/good", "-o", file, "--false-alarms", "0.01")
    line = json.loads(run("detect", file, image, "--json", "--draw", tmp_path / "drawn"))
    assert list(line) == ["image", "score", "anomalous", "detections"] and line["anomalous"] is True
    assert json.loads(run("evaluate", file, brackets, "--json", "--report", tmp_path / "r.html"))["image_auroc"] == 1
    assert (tmp_path / "r.html").read_text("utf-8").count("data:image/jpeg") >= 6
    assert "Anomalous" in run("explain", file, image, "-o", tmp_path / "why.png")
    assert "1% false alarms" in run("inspect", file)


def write(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(goods(cloth, 1, number)[0]).save(folder / name)


@pytest.mark.parametrize(
    ("names", "good", "flawed"),
    [
        (["a.png", "b.png"], 2, 0),
        (["monday/a.png", "tuesday/b.png"], 2, 0),
        (["OK/a.png", "OK/b.png", "dent/c.png"], 2, 1),
        (["a.png", "b.png", "NG/c.png"], 2, 1),
        (["train/a.png", "test/good/b.png", "test/bad/c.png"], 1, 0),
        (["train/good/a.png", "train/cut/b.png", "test/good/c.png", "test/cut/d.png"], 1, 1),
    ],
)
def test_layouts(tmp_path, names, good, flawed):
    write(tmp_path, *names)
    assert sorted(map(is_flawed, read_inspected(tmp_path).samples)) == [False] * good + [True] * flawed


@pytest.mark.parametrize("names", [("a.png", "b.png"), ("good/a.png", "bad/b.png")])
def test_boxes_mark_flaws_and_images_without_any_are_good(tmp_path, names):
    write(tmp_path, *names)
    shape = {"label": "cut", "shape_type": "rectangle", "points": [[10, 20], [30, 50]]}
    (tmp_path / names[1]).with_suffix(".json").write_text(json.dumps({"imagePath": "b.png", "shapes": [shape]}))
    good, flawed = sorted(read_inspected(tmp_path).samples, key=is_flawed)
    assert flaw_mask(good) is None and flaw_mask(flawed)[20:50, 10:30].sum() == flaw_mask(flawed).sum() == 600


@pytest.mark.parametrize("count", [10, 40, 300])
def test_the_threshold_keeps_its_rate_on_average(count):
    random = np.random.default_rng(0)
    levels = np.array([threshold_for(random.gumbel(size=count), count, 0.02) for _ in range(400)])
    assert 0.008 < np.mean(1 - np.exp(-np.exp(-levels))) < 0.035


def test_only_peaks_far_above_the_rest_are_strays():
    random = np.random.default_rng(0)
    assert sum(len(strays(random.gumbel(size=50))) > 0 for _ in range(100)) <= 5
    assert strays(np.append(random.gumbel(size=50), [15, 40])).tolist() == [50, 51]


def test_figures_with_known_answers():
    assert most_false_alarms(0, 100) == pytest.approx(1 - 0.05**0.01)
    assert auroc(np.array([1, 1, 0]), np.array([0, 1, 1])) == 0.875
