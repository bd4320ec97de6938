"""Local binary patterns against scikit-image."""

import warnings
from functools import partial

import numpy as np
from skimage import feature

import handcraft as hc
from benchmarks.harness import Row, photo
from handcraft.compat import skimage as drop_in


def equal_but_for_ties(image, points, radius, ours, theirs):
    """Wherever the labels differ, some sample must equal its centre."""
    rows, columns = np.nonzero(ours != theirs)
    margin = int(radius) + 2
    padded, tied = np.pad(image.astype(float), margin), np.zeros(len(rows), bool)
    for angle in 2 * np.pi * np.arange(points) / points:
        (y, down), (x, across) = (divmod(round(1e5 * radius * v), 10**5) for v in (-np.sin(angle), np.cos(angle)))
        difference = sum(
            row_weight * weight * (padded[rows + margin + y + i, columns + margin + x + j] - image[rows, columns])
            for i, row_weight in enumerate((1e5 - down, down))
            for j, weight in enumerate((1e5 - across, across))
        )
        tied |= np.abs(difference) < 1e-3  # far less than a step of 1, or of 1 / 255
    return bool(tied.all())


def close_variances(ours, theirs):
    return np.allclose(np.nan_to_num(ours), np.nan_to_num(theirs), atol=1e-7)


def rows():
    warnings.filterwarnings("ignore", "Applying `local_binary_pattern`")
    grey = photo(640, 480)
    for name, image, points, radius, method in [
        ("640×480", grey, 8, 1, "uniform"),
        ("640×480", grey, 24, 3, "uniform"),
        ("640×480", grey, 8, 1, "default"),
        ("640×480", grey, 16, 2, "nri_uniform"),
        ("640×480", grey, 12, 2.5, "ror"),
        ("640×480", grey, 8, 1, "var"),
        ("640×480 float", grey / 255, 8, 1, "uniform"),
        ("12 megapixels", photo(4000, 3000), 8, 1, "uniform"),
    ]:
        job, settings = f"LBP ({points}, {radius}) {method}, {name}", (image, points, radius, method)
        agree = close_variances if method == "var" else partial(equal_but_for_ties, image, points, radius)
        against = ("scikit-image", partial(feature.local_binary_pattern, *settings), agree)
        yield Row(job, partial(hc.LBP(points, radius, method).codes, image), *against)
        yield Row(f"{job}, drop-in", partial(drop_in.local_binary_pattern, *settings), *against)
    yield Row("LBP histogram, 640×480", partial(hc.LBP(), grey))
    yield Row("LBP histogram, 640×480 colour", partial(hc.LBP(), photo(640, 480, colour=True)))
    yield Row("LBP multi-scale completed, 200×200", partial(hc.LBP.multiscale(), photo(200, 200)))
