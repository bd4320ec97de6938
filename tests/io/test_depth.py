"""Cameras of over 8 bits: each must give the picture that an 8-bit one would."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import handcraft as hc
from handcraft.image.arrays import Stored, as_pixels
from handcraft.image.depth import check_bits, choose_bits, overriding
from handcraft.models.load import BUNDLED

with Image.open(BUNDLED / "astronaut.jpg") as _portrait:
    GREY = np.asarray(_portrait.convert("L"))


def counts(top, offset=0):
    return np.rint(GREY * (top / 255) + offset).astype(np.uint16)


def flawed(frame):
    """With hot and dead pixels, and a cluster of them."""
    frame, random = frame.copy(), np.random.default_rng(0)
    frame.flat[random.integers(frame.size, size=40)] = [0, 65535, 50000, 41000] * 10
    frame[100:103, 200:203] = 65535
    return frame


def bits_of(*frames):
    return choose_bits(Stored(frame).levels for frame in frames)


def error(pixels, expected=GREY):
    return np.quantile(abs(pixels.astype(int) - expected), 0.999)


FRAMES = {f"{bits} bits": counts(2**bits - 1) for bits in (8, 10, 12, 14, 16)}
FRAMES |= {"thermal": counts(400, 29190), "thermal, 14 bits": counts(600, 7900), "thermal, 12": counts(300, 3000)}


@pytest.mark.parametrize("flaws", [False, True])
@pytest.mark.parametrize("name", FRAMES)
def test_a_lone_frame_shows_its_picture(name, flaws):
    frame = flawed(FRAMES[name]) if flaws else FRAMES[name]
    assert error(as_pixels(frame)) <= 1
    assert np.array_equal(as_pixels(frame.astype(">u2")), as_pixels(frame))
    assert error(as_pixels(frame, bits_of(frame, frame))) <= 1


def test_a_border_of_zeros_does_not_flatten_a_thermal_frame():
    assert error(as_pixels(np.pad(FRAMES["thermal"], 30))[30:-30, 30:-30]) <= 1


@pytest.mark.parametrize("factor", [256, 257])
def test_a_dark_picture_saved_in_16_bits_stays_dark(factor):
    assert error(as_pixels((GREY // 8).astype(np.uint16) * factor), GREY // 8) == 0


def test_a_set_has_one_scale_which_its_dark_frames_keep():
    assert bits_of(counts(4095), counts(700), np.zeros((9, 9), np.uint16)) == 12
    assert error(as_pixels(counts(4095 / 8), 12), GREY / 8) <= 1
    assert bits_of(GREY, GREY / 255) is None


def test_a_thermal_set_keeps_warm_apart_from_cold():
    cold, warm = counts(200, 29000), counts(200, 29200)
    bits = bits_of(*[cold, warm] * 3, np.zeros((9, 9), np.uint16))
    assert bits == (29000, 29400)
    assert error(as_pixels(cold, bits), GREY / 2) <= 1.5
    assert error(as_pixels(warm, bits), GREY / 2 + 127.5) <= 1.5


@pytest.mark.parametrize("drift", [3000, 20000])
def test_a_drifting_thermal_set_keeps_its_detail(drift):
    frames = [counts(300, 20000 + offset) for offset in np.linspace(0, drift, 12)]
    assert min(np.ptp(as_pixels(frame, bits_of(*frames))) for frame in frames) >= 63


def test_frames_beyond_the_training_sets_are_not_clipped():
    assert error(as_pixels(counts(3000), 10)) <= 1
    assert error(as_pixels(counts(400, 31000), (29000, 29400))) <= 1
    assert error(as_pixels(counts(900, 28000), (29000, 29400))) <= 1


def test_something_very_hot_neither_flattens_the_rest_nor_is_clipped():
    frame = counts(400, 29000)
    frame[:20] = np.linspace(40000, 60000, 512)
    pixels = as_pixels(frame, (29000, 29400))
    assert error(pixels[20:], GREY[20:] * (223 / 255)) <= 1.5
    assert len(np.unique(pixels[:20])) > 16


@pytest.mark.parametrize("bits", [None, (29000, 29400)])
@pytest.mark.parametrize("rows", [20, 150, 330])
@pytest.mark.parametrize("heat", [(40000, 60000), (65535, 65535), (34000, 34300)])
def test_a_large_hot_object_does_not_flatten_a_thermal_frame(bits, rows, heat):
    frame = counts(400, 29000)
    frame[:rows] = np.linspace(*heat, 512)
    pixels = as_pixels(frame, bits)
    assert error(pixels[rows:], GREY[rows:] * (223 / 255)) <= 4
    assert pixels[:rows].min() > 223


@pytest.mark.parametrize("share", [0.01, 0.05])
@pytest.mark.parametrize("name", ["10 bits", "12 bits", "thermal"])
def test_many_stray_pixels_do_not_flatten_a_frame(name, share):
    random = np.random.default_rng(0)
    stray = random.random(GREY.shape) < share
    frame = np.where(stray, random.choice([0, 65535, 65535], GREY.shape), FRAMES[name]).astype(np.uint16)
    assert error(as_pixels(frame)[~stray], GREY[~stray]) <= 1


@pytest.mark.parametrize("shading", [0, 1500])
def test_a_plain_ground_is_not_taken_for_a_scene(shading):
    frame = np.random.default_rng(0).normal(20000 + np.linspace(0, shading, 200), 50, (200, 200)).astype(np.uint16)
    frame[50:90, 50:90] = 60000
    assert error(as_pixels(frame), frame / 257) <= 1


def test_a_dark_frame_whose_12_bits_fill_16_stays_dark():
    assert error(as_pixels(counts(900) << 4), GREY * (900 / 4095)) <= 1


def test_floats_keep_their_picture_when_a_depth_is_given():
    assert error(as_pixels(GREY / 255, overriding(12))) == 0


def test_floats_in_tiny_units_keep_their_picture():
    assert error(Stored(GREY * 1e-6, path="a.tif").pixels()) <= 1


def test_an_unused_fourth_channel_does_not_hide_the_picture():
    assert np.array_equal(as_pixels(np.dstack([GREY, GREY, GREY, GREY * 0]))[..., 1], GREY)


def test_small_bright_things_are_not_taken_for_hot_pixels():
    y, x = np.mgrid[:200, :200]
    ground = np.random.default_rng(0).normal(100, 10, (200, 200))
    for thing in np.exp(-((x - 50) ** 2 + (y - 50) ** 2) / 8), (abs(x - 50) < 4) & (abs(y - 50) < 4):
        assert bits_of((ground + 3000 * thing).astype(np.uint16)) == 12


@pytest.mark.parametrize("name", ["10 bits", "12 bits", "thermal"])
def test_a_model_of_8_bit_images_finds_the_same(name, tmp_path):
    face = hc.load("face")
    Image.fromarray(frame := flawed(FRAMES[name])).save(tmp_path / "a.png")
    for image in frame, tmp_path / "a.png", Image.fromarray(frame):
        np.testing.assert_allclose(face.detect(image).boxes, face.detect(GREY).boxes, atol=3)


def test_a_model_keeps_its_span_in_its_file(tmp_path):
    replace(hc.load("face"), bits=(29190, 29590)).save(tmp_path / "a.hcm")
    assert hc.load(tmp_path / "a.hcm").bits == (29190, 29590)


@pytest.mark.parametrize("bits", [7, 17, True, "12", (5, 5), (1, np.nan), (0, 10**400), (1, 2, 3), ("a", "b")])
def test_bad_bits_are_refused(bits):
    with pytest.raises(hc.HandcraftError, match="bits"):
        check_bits(bits)


@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from([np.uint16, np.int16, np.uint32, np.float32]).flatmap(
        lambda dtype: arrays(dtype, array_shapes(min_dims=2, max_dims=2, max_side=20))
    ),
    st.sampled_from([None, 10, 16, (29000.0, 29400.0), (-1.0, 1.0)]),
)
def test_a_larger_value_is_never_darker(values, bits):
    stored = Stored(np.where(abs(values) < 1e29, values, 0), path="a.tif")
    check_bits(choose_bits([stored.levels]))
    assert (np.diff(stored.pixels(bits).ravel()[stored.values.argsort(None)].astype(int)) >= 0).all()
