"""Exported XML in OpenCV itself."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import handcraft as hc
from handcraft.detect.hog.template import hog_settings, slide
from handcraft.export.api import export
from handcraft.export.opencv import counting_cascade
from handcraft.features.hog.grid import block_planes
from handcraft.opencv.scan_plan import opencv_hits

cv2 = pytest.importorskip("cv2")


@pytest.mark.parametrize("method", ["haar", "lbp"])
def test_opencv_accepts_the_windows_that_the_cascade_does(method, detector, scenes, tmp_path):
    template = replace(detector(method).templates[0], label='a "b" --> <é> &\n\0')
    model = replace(detector(method), templates=(template,))
    (path,) = export(model, "opencv", tmp_path / "star.xml").files
    assert ElementTree.parse(path).getroot()[0].tag == "cascade"
    grey = scenes[1][..., 1].copy()
    theirs = cv2.CascadeClassifier(str(path)).detectMultiScale(grey, 1.1, 0)
    exported = replace(counting_cascade(template, model.threshold), min_deviation=10.0)
    ours = opencv_hits(model.pyramid(grey), exported, 1.1, (0, 0), (0, 0))[0]
    assert len(ours)
    assert sorted(theirs[:, :2].tolist()) == sorted(ours[:, :2].tolist())
    again = export(hc.load(path), "opencv", tmp_path / "again.xml").files[0]
    assert len(cv2.CascadeClassifier(str(again)).detectMultiScale(grey, 1.1, 0)) == len(theirs)


def test_each_hog_template_gets_a_file_that_scores_alike(detector, scenes, tmp_path):
    model, grey = detector("hog"), scenes[0][..., 1].copy()
    files = export(model, "opencv", tmp_path / "shapes.xml").files
    assert [path.name for path in files[:2]] == ["shapes.xml", "shapes-2.xml"]
    for path, template in zip(files, model.templates, strict=True):
        scorer, descriptor = template.scorer, cv2.HOGDescriptor()
        assert descriptor.load(str(path))
        ours = slide(*block_planes(grey, hog_settings(scorer.cell)), scorer.weights) + scorer.bias
        np.testing.assert_allclose(np.ravel(descriptor.detect(grey, -1e9)[1]), ours.ravel(), atol=1e-3)


def test_a_barely_accepted_window_casts_no_vote_in_opencv(detector):
    template = replace(detector("haar").templates[0], calibration=(np.log(10), 4.0))
    changes = counting_cascade(template, 0.5).rejection_thresholds - template.scorer.rejection_thresholds
    assert changes[0] == 0
    assert (changes[1:-1] < 0).all()
    assert changes[-1] == pytest.approx(0.6, abs=1e-4)


@pytest.mark.parametrize("to", ["opencv", "c"])
def test_the_models_terms_and_depth_are_told(detector, tmp_path, to):
    model = replace(detector("haar"), bits=12, training={"notice": "For research only."})
    notes = export(model, to, tmp_path / "out").notes
    assert "For research only." in notes
    assert any("12-bit" in note for note in notes)


def test_a_file_left_from_a_larger_export_is_named(detector, tmp_path):
    export(detector("hog"), "opencv", tmp_path / "shapes.xml")
    assert "shapes-2.xml is not part" in export(detector("haar"), "opencv", tmp_path / "shapes.xml").notes[-1]
