"""Cascade files that are wrong are refused by name."""

import re

import pytest
from cascades import random_cascade
from support import data

import handcraft as hc

GOOD = random_cascade(0, False, (12, 12), stages=2)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"<_>\d+ \d+ \d+ \d+ -1\.", "<_>0 10 4 8 -1.", "rows 10 to 18, outside the 12×12 window"),
        (r"<_>\d+ \d+ \d+ \d+ -1\.", "<_>-1 0 4 8 -1.", "outside"),
        (r"<_>\d+ \d+ \d+ \d+ -1\.", "<_>0 0 4e12 8 -1.", "out of range"),
        (r"<internalNodes>0 -1 0", "<internalNodes>0 -1 999", "feature index 999 is out of range"),
        (r"<internalNodes>0 -1 0", "<internalNodes>0 -1", "do not match"),
        (r"<leafValues>\S+", "<leafValues>nan", "leaves"),
        (r"<leafValues>\S+", "<leafValues>one", "should hold numbers"),
        (r"<width>12", "<width>0", "window"),
        (r"(?s)<stages>.*</stages>", "<stages></stages>", "0 nodes"),
        (r"(?s)<features>.*", "", "XML"),
        (r"(?s)<opencv_storage>.*", "<annotation/>", "not an OpenCV cascade"),
    ],
)
def test_faults_are_named(tmp_path, pattern, replacement, cause):
    path = tmp_path / "bad.xml"
    path.write_text(re.sub(pattern, replacement, GOOD, count=1))
    with pytest.raises(hc.HandcraftError, match=rf"bad\.xml.*{cause}"):
        hc.load(path)


def test_a_tree_may_not_loop(tmp_path):
    path = tmp_path / "loop.xml"
    path.write_text(random_cascade(0, False, (12, 12), trees=True).replace(" 3 -2 ", " 2 -2 ", 1))
    with pytest.raises(hc.HandcraftError, match="twice"):
        hc.load(path)


def test_hog_cascades_are_refused():
    with pytest.raises(hc.HandcraftError, match=r"people-hog-cascade\.xml.*HOG"):
        hc.load(data("opencv/people-hog-cascade.xml"))


def test_a_missing_model_is_an_error_at_once(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nothing\.xml"):
        hc.load(tmp_path / "nothing.xml")
