"""Mean shift tracking."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from videos import moving_face, write_video

import handcraft as hc

pytestmark = pytest.mark.kernel
GROUND = data.coffee()[:240, :320]


def scene(x, y, light=1.0, ground=GROUND, colours=((40, 90, 220), (60, 200, 80))):
    frame = ground.copy()
    frame[y : y + 20, x : x + 40], frame[y + 20 : y + 40, x : x + 40] = colours
    return (frame * light).astype(np.uint8)


def centres(frames, box):
    return np.array([(each.box[:2] + each.box[2:]) / 2 for each in hc.track(frames, box)])


@given(st.lists(st.tuples(st.integers(-10, 10), st.integers(-10, 10)), min_size=1, max_size=9), st.integers(0, 6))
def test_it_follows_any_walk_from_a_tight_or_loose_box(steps, slack):
    places = np.cumsum([(140, 100), *steps], axis=0)
    found = centres((scene(*place) for place in places), (140 - slack, 100 - slack, 180 + slack, 140 + slack))
    assert np.abs(found - places - 20).max() < 3.5


def test_it_follows_in_grey_and_through_fading_light():
    places = np.array([(20 + 6 * at, 30 + 4 * at) for at in range(30)])
    grey = (scene(*place, ground=GROUND[..., 1] // 3, colours=(250, 170)) for place in places)
    fading = (scene(*place, light=1 - at / 60) for at, place in enumerate(places))
    for frames in grey, fading:
        assert np.abs(centres(frames, (20, 30, 60, 70)) - places - 20).max() < 4


def test_a_hidden_object_scores_low_and_is_found_again():
    first, hidden, back = hc.track([scene(20, 30), GROUND, scene(250, 180)], (20, 30, 60, 70))
    assert (first.score, hidden.score < 0.2, back.score > 0.9) == (1, True, True)
    assert np.abs(back.box - (250, 180, 290, 220)).max() < 3


def test_a_face_in_a_video(tmp_path):
    frames = moving_face(20, step=3)
    box = hc.load("face").detect(frames[0]).boxes[0]
    found = centres(write_video(tmp_path / "a.mp4", frames), box)
    assert np.abs(found - found[0] + [(3 * at, 0) for at in range(20)]).max() < 6


@pytest.mark.parametrize("box", [(1, 2, 3), (50, 50, 20, 20), (400, 0, 450, 50), (0, 0, np.nan, 9), None])
def test_a_bad_box_is_refused(box):
    with pytest.raises(hc.HandcraftError, match="box"):
        list(hc.track([GROUND], box))
