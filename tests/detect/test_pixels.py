"""Grey, planes, resizing and warping, against OpenCV or plain NumPy."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import map_coordinates

from handcraft.image.grey import to_grey
from handcraft.image.packing import without_padding
from handcraft.image.planes import to_planes
from handcraft.image.resize import halve, resize, resize_parts
from handcraft.image.smooth_resize import smooth_resize
from handcraft.image.turns import EXIF_TURNS
from handcraft.image.warp import warp

pytestmark = pytest.mark.kernel
sides = st.integers(1, 130)


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)


@given(sides, sides)
def test_grey_and_opponent_planes(width, height):
    image = noise(height, width, 3)
    np.testing.assert_array_equal(to_grey(image, bgr=True), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    red, green, blue = np.moveaxis(image.astype(int), 2, 0)
    expected = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (red - green) // 2 + 128, (red + green - 2 * blue) // 4 + 128
    np.testing.assert_array_equal(to_planes(image, colour=True), expected)


@given(sides, sides, sides, sides, st.sampled_from([(), (3,)]))
def test_resize_is_opencvs_exact_bilinear(width, height, new_width, new_height, channels):
    image = noise(height, width, *channels)
    expected = cv2.resize(image, (new_width, new_height), interpolation=cv2.INTER_LINEAR_EXACT)
    np.testing.assert_array_equal(resize(image, new_width, new_height), expected)


@given(st.integers(-30, 60), st.integers(-30, 60))
def test_a_part_of_a_level_repeats_the_images_edge(left, top):
    image = noise(70, 90)
    y, x = np.indices((19, 21)) + 0.5
    places = (y + top) * 70 / 47 - 0.5, (x + left) * 90 / 61 - 0.5
    part = resize_parts(image[None], np.array([[61, 47, left, top]]), (21, 19))[0, 0]
    np.testing.assert_allclose(part, map_coordinates(image.astype(float), places, order=1, mode="nearest"), atol=1.5)


@given(sides, sides)
def test_halving_takes_rounded_means(width, height):
    image = noise(2, height, width)
    squares = image[:, : height // 2 * 2, : width // 2 * 2].reshape(2, height // 2, 2, width // 2, 2)
    np.testing.assert_array_equal(halve(image), (squares.sum(axis=(2, 4)) + 2) // 4)


@given(st.integers(0, 1000))
def test_warp_is_bilinear(seed):
    planes, matrix = noise(3, 40, 50), np.random.default_rng(seed).normal(0, [1, 1, 20], (2, 3))
    y, x = np.indices((11, 13)) + 0.5
    across, down = np.tensordot(matrix, [x, y, np.ones_like(x)], 1) - 0.5
    expected = [map_coordinates(plane.astype(float), [down, across], order=1, mode="nearest") for plane in planes]
    np.testing.assert_allclose(warp(planes, matrix[None], (13, 11))[0], expected, atol=2.5)


@given(sides, sides, sides, sides, st.sampled_from([(), (3,)]))
def test_smooth_resize_is_pillows_across_and_then_down(width, height, new_width, new_height, channels):
    image = noise(height, width, *channels)
    narrowed = Image.fromarray(image).resize((new_width, height), Image.Resampling.BILINEAR)
    expected = narrowed.resize((new_width, new_height), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(smooth_resize(image, (new_width, new_height)), expected)


def test_smooth_resize_in_bands():
    image = noise(1203, 2501, 3)
    narrowed = Image.fromarray(image).resize((97, 1203), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(smooth_resize(image, (97, 40)), narrowed.resize((97, 40), Image.Resampling.BILINEAR))


@given(st.integers(1, 600), sides, st.sampled_from(list(EXIF_TURNS.values())))
def test_padding_is_dropped_from_a_turned_image(width, height, turn):
    padded = noise(height, width, 4)
    words = turn.apply(padded.view(np.uint32)[..., 0])
    np.testing.assert_array_equal(without_padding(words), turn.apply(padded[..., :3]))
