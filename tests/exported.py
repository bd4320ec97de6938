"""Building exported C strictly and with sanitizers, running it, and comparing what it prints with Python's results."""

import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from benchmarks.board import STRICT
from handcraft.export import export

SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def compile_c(folder, *arguments, compiler=("cc", *STRICT)):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    subprocess.run([*compiler, *SANITIZED, "-I.", *arguments], cwd=folder, check=True)


def build(model, folder, *arguments, **options):
    exported = export(model, "c", folder, **options)
    compile_c(folder, *(arguments or ["main.c"]), "model.c", "-lm", "-o", "model")
    return exported


def lines(folder, image, command=("./model", "image.pnm")):
    Image.fromarray(image).save(folder / "image.pnm", "PPM")
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def raw_lines(folder, array, *arguments):
    """Of a program that reads the array's bytes from its standard input."""
    done = subprocess.run(["./model", *arguments], cwd=folder, input=array.tobytes(), capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().splitlines()


def assert_same_boxes(printed, found, pixels=0.25, score=2e-3):
    rows = [line.split(" ", 5) for line in printed]
    assert [row[5] for row in rows] == found.labels.tolist()
    numbers = np.array([row[:5] for row in rows], float).reshape(-1, 5)
    np.testing.assert_allclose(numbers[:, :4], found.boxes, atol=pixels)
    np.testing.assert_allclose(numbers[:, 4], found.scores, atol=score)


def assert_same_class(printed, predicted, within=5e-3):
    label, score = printed[0].rsplit(" ", 1)
    assert (label, float(score)) == (predicted.label, pytest.approx(predicted.score, abs=within))
