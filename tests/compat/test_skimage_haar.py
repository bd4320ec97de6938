"""Features given as lists are converted once, and a change in them is seen."""

import numpy as np
from skimage import feature

from handcraft.compat import skimage as ours
from handcraft.compat.skimage import _haar


def test_scikit_images_lists_are_converted_once_and_again_after_a_change(monkeypatch):
    table = np.random.default_rng(0).integers(0, 256, (7, 9)).cumsum(0).cumsum(1)
    coordinates, types = feature.haar_like_feature_coord(9, 7)
    plans, plan_rectangles = [], _haar.plan_rectangles
    monkeypatch.setattr(_haar, "plan_rectangles", lambda *given: plans.append(1) or plan_rectangles(*given))
    for conversions in (1, 2):
        for _ in range(3):
            arguments = table, 0, 0, 9, 7, types, coordinates
            assert np.array_equal(ours.haar_like_feature(*arguments), feature.haar_like_feature(*arguments))
        assert len(plans) == conversions
        coordinates[-1][0][0] = (0, 0)
