"""How these files were made, from drawn images. It needs the last commit that wrote format 1, a5e5ccf."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from handcraft.data.drawn import draw_scene, write_scenes

import handcraft as hc

os.chdir(Path(__file__).parent)
random = np.random.default_rng(0)
scenes = [draw_scene(random, ["star", "star", "disk"], (160, 120), (30, 44)) for _ in range(11)]
names = ["star", "disk", "disk"] * 8
shapes = [np.asarray(draw_scene(random, [name], (64, 64), (44, 56))[0]) for name in names]
scenes.pop()[0].save("scene.png")
expected = {}

with tempfile.TemporaryDirectory() as folder:
    data = write_scenes(Path(folder, "stars"), scenes, ["star"])
    for method, stages in {"channels": 1, "haar": 3, "lbp": 3, "hog": 2}.items():
        model = hc.train_detector(data, method=method, stages=stages, window=(24, 24))
        model.save(name := f"detector-{method}.hcm")
        found = model.detect("scene.png", threshold=0)[:2]
        expected[name] = {"numbers": [*found.boxes.ravel() / 100, *found.scores], "lines": model.describe()}

RECIPES = {
    "linear": {"method": "hog+color+spots"},
    "forest": {"feature": hc.LBP(), "classifier": "stumps"},
    "nearest": {"feature": hc.PCA(hc.VLAD(hc.Textons(), words=4), 6), "classifier": "nearest"},
    "kernel": {"feature": hc.BagOfWords(words=8), "classifier": "chi-squared"},
}
for kind, options in RECIPES.items():
    model = hc.train_classifier(shapes, names, **options)
    model.save(name := f"classifier-{kind}.hcm")
    expected[name] = {"numbers": model.probabilities("scene.png").tolist()}

index = hc.Index.build(shapes[:4], "color")
index.save(path := Path(tempfile.gettempdir(), "index-color.hci"))  # format 1 stored its folder
shutil.move(path, path.name)
expected["index-color.hci"] = {"numbers": [number for match in index.search("scene.png", 4) for number in match]}
Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
