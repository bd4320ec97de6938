import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import run

import handcraft as hc
from handcraft.datasets.dataset import Sample
from handcraft.evaluation.boxes import score_detections
from handcraft.evaluation.mistakes import Cause, sort_out
from handcraft.report.detector_page import detector_page
from handcraft.report.page import render_page

pytestmark = pytest.mark.filterwarnings("ignore::handcraft.HandcraftWarning")

BOXES = np.array([[0, 0, 20, 20], [30, 0, 50, 20], [60, 0, 80, 20], [0, 40, 40, 80.0]])
SAMPLE = Sample("<img src=x>\udcff", np.zeros((100, 100), np.uint8), (100, 100), "", BOXES, ("a",) * 4)
FOUND = hc.Detections(
    [BOXES[0], BOXES[0], BOXES[1] + 6, [70, 70, 90, 90], BOXES[2]], [0.9, 0.8, 0.7, 0.6, 0.1], ["a"] * 5
)


def test_causes_of_mistakes():
    false, missed, sizes = sort_out(score_detections([FOUND], [SAMPLE], threshold=0.5))
    assert [case.cause for case in false] == [Cause.DUPLICATE, Cause.MISPLACED, Cause.BACKGROUND]
    assert [case.cause for case in missed] == [Cause.UNSEEN, Cause.MISPLACED, Cause.WEAK]
    assert sizes == [20]


def test_a_thousand_images_give_a_small_page(tmp_path):
    score_detections([FOUND] * 1000, [SAMPLE] * 1000, threshold=0.5).save_report(path := tmp_path / "page.html")
    page = path.read_text("utf-8")
    assert "False positives: 3000" in page and page.count("<figure>") == 48 and len(page) < 1e6
    assert "<img src=x>" not in page


def test_nothing_found_and_nothing_to_find():
    assert "finds nothing" in render_page(score_detections([FOUND[:0]], [SAMPLE]))
    assert "Misses: none" in render_page(score_detections([FOUND], [replace(SAMPLE, boxes=BOXES[:0], labels=())]))


def test_wrong_labels_and_empty_classes(classifier, shapes):
    result = hc.evaluate(classifier, shapes[0][:6], ["disk"] * 6)
    page = render_page(result)
    assert "Mistakes: 3" in page and "no images" in page and "rotation" in page and "<img src=x>" not in page
    assert result._repr_html_().startswith("<iframe")


def test_detections_in_a_notebook():
    assert "<td>&lt;b&gt;</td><td>0.500</td>" in hc.Detections(BOXES[:1], [0.5], ["<b>"])._repr_html_()


@dataclass(frozen=True, eq=False, repr=False)
class Fixed(hc.Detector):
    """A kind that the report knows nothing about."""

    sizes: tuple | None = None
    turned: bool = False
    labels, method = ("a",), "fixed"
    turns = property(lambda self: self.turned)

    def scanned_sizes(self, image_size):
        return self.sizes

    def find(self, pixels, options):
        return FOUND

    def describe(self):
        return []


def advice(model):
    return " ".join(detector_page(replace(score_detections([FOUND[:1]], [SAMPLE]), model=model))[1]["advice"])


def test_a_wider_scan_is_advised_only_for_sizes_that_were_not_scanned():
    assert "-size" not in advice(Fixed((15, 60))) + advice(Fixed())
    assert "--min-size 20" in advice(Fixed((30, 60))) and "--max-size" not in advice(Fixed((30, 60)))
    assert "--max-size 40" in advice(Fixed((15, 30)))


def test_rotations_are_not_advised_for_a_model_that_has_them():
    assert "--rotations" in advice(Fixed()) and "--rotations" not in advice(Fixed(turned=True))


def test_command(detectors, scenes, tmp_path):
    detectors["hog"].save(model := tmp_path / "model.hcm")
    assert "name a .html file" in run("evaluate", model, scenes, "--report", scenes).stderr
    assert run("evaluate", model, scenes, "--report", tmp_path / "page.html").returncode == 0
    page = re.sub('base64,[^"]*', "", (tmp_path / "page.html").read_text("utf-8"))
    assert "Trained on" in page and "&lt;img src=x&gt; $a_b$" in page and "http" not in page.replace("http-equiv", "")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_pages_fit_a_phone_and_a_desktop(classifier, shapes, tmp_path):
    results = hc.evaluate(classifier, shapes[0][:6], ["disk"] * 6), score_detections([FOUND], [SAMPLE], threshold=0.5)
    # Frames, because a headless window cannot be as narrow as a phone.
    frames = [
        result._repr_html_().replace(" sandbox", "", 1).replace("100%", f"{width}px", 1)
        for result in results
        for width in (360, 1280)
    ]
    script = """onload = () => document.body.textContent = [...document.querySelectorAll("iframe")].map(frame => {
        const page = frame.contentDocument, root = page.documentElement;
        const drawn = page.images.length && [...page.images].every(image => image.naturalWidth);
        return `[${root.scrollWidth - root.clientWidth} ${drawn}]`}).join("")"""
    (path := tmp_path / "frames.html").write_text(f"<script>{script}</script>{''.join(frames)}", "utf-8")
    off = "gpu", "quic", "background-networking", "component-update", "sync"
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path}/profile", *(f"--disable-{x}" for x in off)]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(["chromium", *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=120).stdout
    assert re.findall(rb"\[(\d+) (\w+)\]", shown) == [(b"0", b"true")] * 4
