"""A depth that the user gives holds against a file's header, wherever it is given."""

import numpy as np

from handcraft.datasets.labelled import read_unlabelled
from handcraft.search.sources import read_reduced


def test_in_training_and_in_an_index(tmp_path):
    values = np.arange(4096).reshape(64, 64)
    (file := tmp_path / "a.pgm").write_bytes(b"P5 64 64 4095\n" + values.astype(">u2").tobytes())
    for pixels in read_reduced(file, 14), read_unlabelled([file], bits=14).samples[0].pixels():
        np.testing.assert_allclose(pixels, values * (255 / 16383), atol=0.6)
