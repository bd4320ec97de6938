"""A colour histogram ignores where pixels are and, without the value channel, how bright they are."""

import numpy as np
from common import panels, report, save
from skimage import data

import handcraft as hc

query = data.chelsea()[:, :225]
candidates = {
    "rest of the photo": (data.chelsea()[:, 225:], "0.720", "0.282"),
    "turned and flipped": (np.rot90(query)[:, ::-1], "1.000", "0.000"),
    "darker": ((query * 0.6).astype(np.uint8), "0.981", "0.055"),
    "coffee": (data.coffee(), "0.356", "0.649"),
    "rocket": (data.rocket(), "0.074", "0.863"),
    "astronaut": (data.astronaut(), "0.151", "0.788"),
}
histogram, pictures = hc.ColorHistogram("hs", bins=(30, 32)), {"query": query}
for name, (image, intersection, distance) in candidates.items():
    pair = histogram([query, image])
    report(f"{name}: intersection", hc.intersection(*pair), intersection)
    report(f"{name}: Bhattacharyya", hc.bhattacharyya(*pair), distance)
    pictures[f"{name}: {hc.intersection(*pair):.2f}"] = image
panels(pictures)
save(__file__)
