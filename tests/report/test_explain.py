import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import run

import handcraft as hc
from handcraft.core.registry import dispatch
from handcraft.explanation.detection import strongest_window
from handcraft.explanation.explain import explain
from handcraft.models.load import BUNDLED
from handcraft.report.learned import draw_model

METHODS = ["hog", "channels", "haar", "lbp"]


@pytest.fixture
def scene(scenes):
    return scenes.with_name("scene-000.jpg")


def _window(model, scene):
    pyramid = model.pyramid(hc.read_image(scene))
    return pyramid, strongest_window(model, pyramid, model.detect(scene, threshold=0).boxes[:1], None)


@pytest.mark.parametrize("method", METHODS)
def test_contributions_add_up_to_the_scanners_score(detectors, scene, method):
    model = detectors[method]
    found = explain(model, scene)
    assert found.heat.sum() + found.base == pytest.approx(_window(model, scene)[1].hit.scores[0], abs=2e-3)
    assert found.score == model.detect(scene, threshold=0).scores[0]


def _hiding_costs(scorer, cut, side=3):
    """What the window loses when each of side × side regions is painted in its mean colour."""
    (width, height), colour = scorer.window, np.rint(cut(0).mean(axis=(1, 2), keepdims=True))

    def without(row, column):
        def painted(margin):
            planes = cut(margin).copy()
            rows = slice(*(margin + round(height * each / side) for each in (row, row + 1)))
            planes[:, rows, slice(*(margin + round(width * each / side) for each in (column, column + 1)))] = colour
            return planes

        return dispatch("split_score", scorer, painted).total

    return dispatch("split_score", scorer, cut).total - np.array([without(*at) for at in np.ndindex(side, side)])


def _heats_and_costs(model, images):
    """For each detection, its heat map and what each ninth costs to hide."""
    for image in images:
        pyramid = model.pyramid(hc.read_image(image))
        for box in model.detect(image, threshold=0).boxes[:2]:
            template, levels, hit = strongest_window(model, pyramid, box[None], None)
            cut = partial(_cut, pyramid, levels, hit, template.scorer.window)
            yield dispatch("split_score", template.scorer, cut).heat, _hiding_costs(template.scorer, cut)


def _cut(pyramid, levels, hit, window, margin):
    return pyramid.cut(levels, hit, window, margin)[0]


@pytest.mark.parametrize("method", ["channels", "haar", "lbp"])
def test_the_hottest_ninth_is_usually_the_costliest_to_hide(detectors, scenes, method, hottest_ninth):
    """Chance would give a ninth. It cannot be all, as a painted region casts votes of its own."""
    found = _heats_and_costs(detectors[method], sorted(scenes.parent.glob("*.jpg")))
    ranks = np.array([(costs > costs[hottest_ninth(heat)]).sum() for heat, costs in found])
    assert len(ranks) >= 16 and (ranks == 0).mean() > 0.5 and (ranks <= 2).mean() >= 0.9


def test_a_hog_maps_ninths_follow_their_costs(detectors, scenes):
    """A template gives a star's arms nearly equal shares, so which is first is chance. All nine are compared."""

    def agreement(heat, costs):
        ninths = np.kron(heat, np.ones((3, 3))).reshape(3, len(heat), 3, -1).sum(axis=(1, 3))
        return np.corrcoef(ninths.ravel(), costs)[0, 1]

    found = list(_heats_and_costs(detectors["hog"], sorted(scenes.parent.glob("*.jpg"))))
    right = np.array([agreement(heat, costs) for heat, costs in found])
    assert len(right) >= 16 and right.min() > 0.7
    for wrong in np.flipud, np.transpose, np.rot90:
        assert right.mean() - 0.1 > np.mean([agreement(wrong(heat), costs) for heat, costs in found])


def test_hiding_the_hottest_part_of_a_face_lowers_its_score_most(hottest_ninth):
    """From the outside: the photo is painted, and explained again."""
    model, photo = hc.load("face"), hc.read_image(BUNDLED / "astronaut.jpg")
    found = explain(model, photo)
    left, top, right, bottom = map(round, found.region)
    rows, columns = np.linspace(top, bottom, 4).astype(int), np.linspace(left, right, 4).astype(int)
    totals = []
    for row, column in np.ndindex(3, 3):
        painted = photo.copy()
        painted[rows[row] : rows[row + 1], columns[column] : columns[column + 1]] = photo[top:bottom, left:right].mean()
        totals.append(explain(model, painted, box=model.detect(photo).boxes[0]).total)
    assert np.argmin(totals) == hottest_ninth(found.heat) and min(totals) < found.total


@pytest.mark.parametrize("method", ["channels", "haar", "lbp"])
def test_the_base_is_the_score_of_a_featureless_window(detectors, scene, method):
    pyramid, (template, levels, hit) = _window(detectors[method], scene)
    cut = partial(_cut, pyramid, levels, hit, template.scorer.window)
    colour = np.rint(cut(0).mean(axis=(1, 2), keepdims=True))
    flat = dispatch("split_score", template.scorer, lambda margin: np.full_like(cut(margin), colour))
    assert flat.total == pytest.approx(dispatch("split_score", template.scorer, cut).base) and not flat.heat.any()


@pytest.mark.parametrize("name", ["frontalface_alt2", "eye_tree_eyeglasses"])
def test_opencv_trees_and_tilted_features_vote_as_in_the_scanner(name):
    model = hc.load(f"{pytest.importorskip('cv2').data.haarcascades}haarcascade_{name}.xml")
    pyramid, (template, levels, hit) = _window(model, BUNDLED / "astronaut.jpg")
    cascade = template.scorer
    earlier = replace(cascade, leaves=cascade.leaves * _before_last_stage(cascade))
    whole, part = (
        dispatch("split_score", each, lambda margin: pyramid.cut(levels, hit, cascade.window, margin)[0])
        for each in (cascade, earlier)
    )
    assert not whole.rejection
    assert whole.total - part.total == pytest.approx(hit.scores[0], abs=2e-3)


def _before_last_stage(cascade):
    return (np.arange(len(cascade.leaves)) < cascade.stage_sizes[:-1].sum())[:, None]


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


def test_labels_beyond_ascii_are_drawn():
    def drawn(label):
        return hc.draw_detections(np.zeros((60, 120), np.uint8), hc.Detections([[5, 20, 90, 50]], [0.5], [label]))

    # Missing glyphs would all be one box. Only the ink is compared, as the colour follows the label.
    inks = {(np.asarray(drawn(label)).max(axis=2) < 128).tobytes() for label in ("ж", "ы", "λ", "ő")}
    assert len(inks) == 4


def test_models_draw_themselves(detectors, classifier, shapes):
    for model in (*detectors.values(), classifier):
        html = model._repr_html_()
        assert "data:image/jpeg" in html and "&lt;img src=x&gt;" in html and "<img src=x>" not in html
    words = hc.train_classifier(*shapes, feature=hc.BagOfWords(words=16))
    assert draw_model(words, shapes[0]).height > draw_model(words).height
