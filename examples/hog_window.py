"""The HOG vector of one 64×128 window, checked against scikit-image's."""

from common import panels, report, save
from skimage import color, data, feature, transform

import handcraft as hc

window = transform.downscale_local_mean(color.rgb2gray(data.astronaut())[:, :256], 4)
pictures = {"window": window}
for cell, published in (8, 3780), (16, 756):
    hog = hc.HOG(bins=9, cell=cell, block=2, norm="L2-Hys")
    ours, theirs = hog(window), feature.hog(window, 9, (cell, cell), (2, 2), "L2-Hys")
    report(f"{cell}-pixel cells: values", len(ours), published)
    report(f"{cell}-pixel cells: values unlike scikit-image's", (abs(ours - theirs) > 1e-5).sum(), 0)
    pictures[f"{cell}-pixel cells"] = hog.picture(window)
panels(pictures)
save(__file__)
