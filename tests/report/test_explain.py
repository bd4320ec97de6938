import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import run

import handcraft as hc
from handcraft.explanation.classification import hide
from handcraft.explanation.detection import strongest_window
from handcraft.explanation.explain import explain
from handcraft.explanation.votes import window_votes
from handcraft.image.resize import resize
from handcraft.models.load import BUNDLED
from handcraft.report.learned import draw_model

METHODS = ["hog", "channels", "haar", "lbp"]


@pytest.fixture
def scene(scenes):
    return scenes.with_name("scene-000.jpg")


def _window(model, scene):
    pyramid = model.pyramid(scene)
    return pyramid, strongest_window(model, pyramid, model.detect(scene, threshold=0).boxes[:1], None)


@pytest.mark.parametrize("method", METHODS)
def test_contributions_add_up_to_the_scanners_score(detectors, scene, method):
    model = detectors[method]
    found = explain(model, scene)
    assert found.heat.sum() + found.base == pytest.approx(_window(model, scene)[1].hit.scores[0], abs=2e-3)
    assert found.score == model.detect(scene, threshold=0).scores[0]


LOOSE = pytest.mark.xfail(reason="an LBP vote is spread over its nine blocks, whichever of them decided the code")


@pytest.mark.parametrize("method", ["hog", "channels", "haar", pytest.param("lbp", marks=LOOSE)])
def test_hiding_the_hottest_region_costs_more_than_most(detectors, scene, method):
    pyramid, (template, levels, hit) = _window(detectors[method], scene)
    heat = np.asarray(Image.fromarray(explain(detectors[method], scene).heat.astype("f")).resize((3, 3), Image.BOX))

    random = np.random.default_rng(0)

    def score_without(index):
        def cut(margin):
            planes = pyramid.cut(levels, hit, template.scorer.window, margin)[0]
            (width, height), (row, column) = np.array(template.scorer.window) // 3, divmod(index, 3)
            part = planes[:, margin + row * height :, margin + column * width :][:, :height, :width]
            # A flat fill would not hide a flat region, and flatness is evidence too.
            part[:] = resize(random.integers(0, 256, (3, 3), np.uint8), width, height)
            return planes

        return window_votes(template.scorer, cut).total

    # Not always the most: a hidden region also changes its neighbours' normalisation, and casts votes of its own.
    left = np.array([np.mean([score_without(index) for _ in range(12)]) for index in range(9)])
    assert left[heat.argmax()] < min(np.median(left), left[heat.argmin()])


@pytest.mark.parametrize("name", ["frontalface_alt2", "eye_tree_eyeglasses"])
def test_opencv_trees_and_tilted_features_vote_as_in_the_scanner(name):
    model = hc.load(f"{pytest.importorskip('cv2').data.haarcascades}haarcascade_{name}.xml")
    pyramid, (template, levels, hit) = _window(model, BUNDLED / "astronaut.jpg")
    cascade = template.scorer
    earlier = replace(cascade, leaves=cascade.leaves * _before_last_stage(cascade))
    whole, part = (
        window_votes(each, lambda margin: pyramid.cut(levels, hit, cascade.window, margin)[0])
        for each in (cascade, earlier)
    )
    assert not whole.rejection
    assert whole.total - part.total == pytest.approx(hit.scores[0], abs=2e-3)


def _before_last_stage(cascade):
    return (np.arange(len(cascade.leaves)) < cascade.stage_sizes[:-1].sum())[:, None]


def test_a_classifier_loses_most_without_its_hottest_tile(classifier, shapes):
    image = shapes[0][0]
    found, index = explain(classifier, image), classifier.labels.index(shapes[1][0])

    def log_odds(pixels):
        return float(np.log(classifier.probabilities(pixels)) @ np.where(np.arange(2) == index, 1, -1))

    assert found.heat.sum() + found.base == pytest.approx(log_odds(image))
    left = [log_odds(hide(image, found.heat.shape, tile)) for tile in np.ndindex(found.heat.shape)]
    assert np.argmin(left) == found.heat.argmax()
    assert explain(classifier, image, label="disk").total == pytest.approx(-found.total)


def test_a_miss_is_explained(detectors):
    blank = np.full((80, 80), 128, np.uint8)
    for model in detectors.values():
        for image in (blank, blank[:1, :1], blank[:2]):
            assert np.isfinite(explain(model, image, label=model.labels[0]).total) and explain(model, image).draw()
    assert "anywhere" in explain(detectors["haar"], blank).verdict
    assert "too little contrast" in explain(detectors["haar"], blank, box=(10, 10, 50, 50)).verdict


@pytest.mark.parametrize("options", [{"box": (1, 2)}, {"box": 3}, {"box": (900, 0, 950, 9)}, {"label": "cat"}])
def test_bad_options(detectors, scene, options):
    with pytest.raises(hc.HandcraftError, match=next(iter(options))):
        explain(detectors["hog"], scene, **options)


def test_commands(detectors, scene, tmp_path):
    detectors["haar"].save(model := tmp_path / "model.hcm")
    assert json.loads(run("explain", model, scene, "-o", tmp_path / "why.png", "--json").stdout)["score"] > 0
    assert "is one of the inputs" in run("explain", model, scene, "-o", scene).stderr
    assert "per background window" in run("inspect", model, "-o", tmp_path / "learned.png").stdout
    hc.Index.build(scene.parent, "color").save(index := tmp_path / "index.hci")
    run("search", index, scene, "--sheet", tmp_path / "sheet.png")
    for name in ("why", "learned", "sheet"):
        assert np.ptp(hc.read_image(tmp_path / f"{name}.png")) == 255


def test_models_draw_themselves(detectors, classifier, shapes):
    for model in (*detectors.values(), classifier):
        html = model._repr_html_()
        assert "data:image/jpeg" in html and "&lt;img src=x&gt;" in html and "<img src=x>" not in html
    words = hc.train_classifier(*shapes, feature=hc.BagOfWords(words=16))
    assert draw_model(words, shapes[0]).height > draw_model(words).height
