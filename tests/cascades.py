"""OpenCV's cascade files, and random cascades that pass many windows, written as OpenCV's XML."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from support import DATA

from handcraft.compat.opencv._stock import STOCK_HASHES

STOCK = Path(cv2.data.haarcascades)
_OTHERS = "anime-lbp", "cars-old-format", "face-lbp-trees", "face-old-format-trees-tilted", "lbpcascade_frontalface"
FILES = [
    pytest.param(path, id=path.stem, marks=pytest.mark.skipif(not path.exists(), reason=f"needs {path.name}"))
    for path in [*(STOCK / name for name in STOCK_HASHES), *(DATA / "opencv" / f"{name}.xml" for name in _OTHERS)]
]


def _haar_feature(random, width, height, tilted):
    if tilted:
        w = 2 * random.integers(1, (min(width, height) - 1) // 2 + 1)
        h = random.integers(1, min(width, height) - w + 1)
        x, y = random.integers(h, width - w + 1), random.integers(height - w - h + 1)
    else:
        w, h = 2 * random.integers(1, width // 2 + 1), random.integers(1, height + 1)
        x, y = random.integers(width - w + 1), random.integers(height - h + 1)
    weight = random.choice([2, 2, 2.5])
    rectangles = f"<_>{x} {y} {w} {h} -1.</_><_>{x} {y} {w // 2} {h} {weight}</_>"
    return f"<_><rects>{rectangles}</rects><tilted>{int(tilted)}</tilted></_>"


def _lbp_feature(random, width, height):
    w, h = random.integers(1, width // 3 + 1), random.integers(1, height // 3 + 1)
    return f"<_><rect>{random.integers(width - 3 * w + 1)} {random.integers(height - 3 * h + 1)} {w} {h}</rect></_>"


def random_cascade(seed, lbp, window, trees=False, tilted=False, stages=6):
    random, features, listed = np.random.default_rng(seed), [], []
    for _ in range(stages):
        weak = []
        for _ in range(random.integers(3, 30)):
            shape = ["1 2", "0 -1", "3 -2", "-3 -4"] if trees else ["0 -1"]
            nodes = []
            for children in shape:
                test = " ".join(map(str, random.integers(-(2**31), 2**31, 8))) if lbp else random.normal(0, 0.01)
                nodes.append(f"{children} {len(features)} {test}")
                turned = tilted and random.random() < 0.5
                features.append(_lbp_feature(random, *window) if lbp else _haar_feature(random, *window, turned))
            leaves = random.normal(size=len(shape) + 1)
            values = " ".join(map(str, leaves - leaves.mean()))
            weak.append(f"<_><internalNodes>{' '.join(nodes)}</internalNodes><leafValues>{values}</leafValues></_>")
        listed.append(f"<_><stageThreshold>-0.3</stageThreshold><weakClassifiers>{''.join(weak)}</weakClassifiers></_>")
    return (
        '<?xml version="1.0"?>\n<opencv_storage><cascade><stageType>BOOST</stageType>'
        f"<featureType>{'LBP' if lbp else 'HAAR'}</featureType><height>{window[1]}</height><width>{window[0]}</width>"
        f"<featureParams><maxCatCount>{256 * lbp}</maxCatCount></featureParams>\n"
        f"<stages>{''.join(listed)}</stages>\n<features>{''.join(features)}</features></cascade></opencv_storage>\n"
    ).replace("<_>", "\n<_>")
