"""Exported C: its instructions, flash and RAM on an emulated Cortex-M4, and its time here beside Python's."""

import ctypes
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import handcraft as hc
from benchmarks.board import HERE, NEEDS, has_board, run_on_board
from benchmarks.harness import DATA, Row, photo
from handcraft.datasets.drawn import draw_scene, write_scenes
from handcraft.export import export

FRAME = 160, 120


def frame(path, size, mode="L"):
    return np.asarray(Image.open(path).convert(mode).resize(size, Image.Resampling.LANCZOS))


def row(job, model, image, *, counted=True, **budget):
    size = width, height = image.shape[1::-1]
    with tempfile.TemporaryDirectory() as folder:
        model, job = export(model, "c", folder, size, **budget).model, f"{job} in C, {width}×{height}"
        if counted and has_board():
            ran = run_on_board(Path(folder), image)
            job += f" (Cortex-M4: {ran.instructions / 1e6:.1f} million, {ran.flash / 1024:.0f} kB of flash"
            job += f" and {ran.ram / 1024:.0f} kB of RAM)"
        options = "-std=c99", "-O3", "-march=native", "-shared", "-fPIC", f"-DWIDTH={width}", f"-DHEIGHT={height}"
        subprocess.run(["cc", *options, "-I.", HERE / "host.c", "model.c", "-lm", "-o", "m.so"], cwd=folder, check=True)
        run = partial(ctypes.CDLL(f"{folder}/m.so").run, image.tobytes(), 3 if image.ndim == 3 else 1)
    if isinstance(model, hc.Classifier):
        return Row(job, run, "Python", partial(model.predict, image), lambda ours, name: model.labels[ours] == name)
    return Row(job, run, "Python", partial(model.detect, image), lambda ours, found: ours == len(found.boxes))


def rows():
    if not has_board():
        print(f"Counting instructions {NEEDS}", file=sys.stderr)
    yield row("`face`", hc.load("face"), photo(*FRAME))
    yield row("`face`", hc.load("face"), photo(640, 480), counted=False)
    random = np.random.default_rng(0)
    *scenes, (picture, *_) = (draw_scene(random, ["key", "disk", "key"], FRAME, (36, 56)) for _ in range(41))
    with tempfile.TemporaryDirectory() as folder:
        keys = hc.train_detector(write_scenes(Path(folder), scenes, ["key"]), rotations=True, progress=hc.Progress())
    yield row("Drawn keys at any angle", keys, np.asarray(picture))
    yield row("Drawn keys at any angle, `--ram 200k`", keys, np.asarray(picture), ram="200k")
    if not DATA.exists():
        return
    textures = hc.train_classifier(DATA / "textures", progress=hc.Progress())
    yield row("The textures model", textures, frame(min((DATA / "textures" / "test").glob("*/*")), (96, 96)))

    example, scene = (Image.open(DATA / "patterns" / "clips" / f"{name}.png") for name in ("example", "scene"))
    smaller = tuple(round(side * FRAME[0] / scene.width) for side in example.size)
    size = FRAME[0], round(scene.height * FRAME[0] / scene.width)
    yield row(
        "A `shape` model of clips", hc.train_detector(frame(example.filename, smaller)), frame(scene.filename, size)
    )

    defects = DATA / "defects" / "commutator"
    good = [frame(path, FRAME) for path in sorted((defects / "train" / "good").iterdir())[:30]]
    image = frame(min((defects / "test" / "good").iterdir()), FRAME)
    yield row("An anomaly model", hc.train_anomaly(good), image)
    yield row("An anomaly model, `--compact`", hc.train_anomaly(good, compact=True), image)

    blocks = hc.train_detector(DATA / "parts" / "blocks", progress=hc.Progress())
    image = frame(min((DATA / "parts" / "blocks" / "test" / "images").iterdir()), FRAME, "RGB")
    yield row("Blocks at any angle", blocks, image)
    yield row("Blocks at any angle, `--instructions 40M`", blocks, image, instructions="40M")
