"""Haar-like features and integral images against scikit-image and OpenCV."""

from functools import partial

import cv2
import numpy as np
from skimage import feature, transform

import handcraft as hc
from benchmarks.harness import Row, photo
from handcraft.compat import skimage as drop_in
from handcraft.features.haar.shapes import enumerate_shapes


def each_crop(library, tables, types=None, coordinates=None):
    return [library.haar_like_feature(table, 0, 0, 25, 25, types, coordinates) for table in tables]


def rows():
    large, grey = photo(4000, 3000), photo(640, 480)
    crops = large[:625, :1000].reshape(25, 25, 40, 25).swapaxes(1, 2).reshape(1000, 25, 25)
    tables = [transform.integral_image(crop) for crop in crops]
    float_tables = [transform.integral_image(crop / 255) for crop in crops]
    haar = hc.Haar((25, 25), count=2000)
    places = {tuple(shape): index for index, shape in enumerate(enumerate_shapes(25, 25).tolist())}
    chosen = [places[tuple(shape)] for shape in haar.shapes().tolist()]
    ours, theirs = (
        [part[chosen] for part in each.haar_like_feature_coord(25, 25)[::-1]] for each in (drop_in, feature)
    )

    job, peer = "2,000 Haar features on 1,000 crops", ("scikit-image", partial(each_crop, feature, tables, *theirs))
    yield Row(job, partial(haar, crops), *peer, np.array_equal)
    yield Row(f"{job}, drop-in", partial(each_crop, drop_in, tables, *ours), *peer, np.array_equal)
    peer = ("scikit-image", partial(each_crop, feature, float_tables, *theirs))
    yield Row(f"{job}, drop-in, float", partial(each_crop, drop_in, float_tables, *ours), *peer, np.allclose)

    job, peer = "All Haar features on 8 crops", ("scikit-image", partial(each_crop, feature, tables[:8]))
    yield Row(job, partial(hc.Haar(), crops[:8]), *peer, np.array_equal)
    yield Row(f"{job}, drop-in", partial(each_crop, drop_in, tables[:8]), *peer, np.array_equal)

    for name, image in {"640×480": grey, "12 megapixels": large}.items():
        peer = ("scikit-image", partial(transform.integral_image, image))
        yield Row(f"Integral image, {name}, drop-in", partial(drop_in.integral_image, image), *peer, np.array_equal)
    peer = ("OpenCV, float64", partial(cv2.integral, grey, sdepth=cv2.CV_64F))
    yield Row("Integral image, 640×480", partial(hc.integral, grey), *peer, np.array_equal)
