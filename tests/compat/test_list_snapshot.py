"""The quick test that plain lists are as they were."""

import numpy as np
import pytest
from skimage import feature

from handcraft.compat import skimage as ours
from handcraft.compat.skimage import _haar
from handcraft.compat.skimage._list_snapshot import ListSnapshot

CHANGES = {
    "replace": lambda items: items.__setitem__(-1, (9, 9)),
    "reverse": list.reverse,
    "pop": list.pop,
    "clear": list.clear,
    "append": lambda items: items.append((0, 0)),
    "move in memory": lambda items: items.extend([None] * 100_000),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("place", [0, 25, 49])
def test_every_change_is_seen(change, place):
    lists = [[(number, 0), (number, 1), (number, 2)] for number in range(50)]
    snapshot = ListSnapshot([[], *lists])
    assert snapshot.unchanged()
    CHANGES[change](lists[place])
    assert not snapshot.unchanged()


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
