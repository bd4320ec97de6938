"""Mistakes in calling `draw_haar_like_feature`."""

import numpy as np
import pytest

from handcraft import HandcraftError
from handcraft.compat.skimage import draw_haar_like_feature, haar_like_feature_coord


def test_both_results_of_the_coordinates_are_refused():
    with pytest.raises(HandcraftError, match="the first of"):
        draw_haar_like_feature(np.zeros((5, 5)), 0, 0, 5, 5, haar_like_feature_coord(5, 5))
