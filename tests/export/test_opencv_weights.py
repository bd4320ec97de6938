"""The spelling of exported Haar weights, on which OpenMV's converter relies."""

import re

from cascades import random_cascade

from handcraft.opencv.cascade_reader import read_cascade
from handcraft.opencv.cascade_writer import cascade_xml


def test_whole_weights_end_in_a_point_as_opencvs_do(tmp_path):
    (tmp_path / "a.xml").write_text(random_cascade(0, False, (24, 24)))
    written = cascade_xml(read_cascade(tmp_path / "a.xml"))
    assert set(re.findall(r"<_>(?:\d+ ){4}(\S+)</_>", written)) == {"-1.", "2.", "2.5"}
