"""scikit-image's feature functions, with its signatures and results: change the import and nothing else."""

from handcraft.compat.skimage._haar import haar_like_feature
from handcraft.compat.skimage._haar_coordinates import haar_like_feature_coord
from handcraft.compat.skimage._haar_drawing import draw_haar_like_feature
from handcraft.compat.skimage._hog import hog
from handcraft.compat.skimage._integral import integral_image
from handcraft.compat.skimage._lbp import local_binary_pattern, multiblock_lbp

__all__ = [
    "draw_haar_like_feature",
    "haar_like_feature",
    "haar_like_feature_coord",
    "hog",
    "integral_image",
    "local_binary_pattern",
    "multiblock_lbp",
]
