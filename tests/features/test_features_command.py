import csv

import numpy as np
import pytest
from PIL import Image
from skimage import data

import handcraft as hc
from tests.support import run

NAMES = ["007.png", "=1+1.png", "猫, 1.png"]


@pytest.fixture
def folder(tmp_path):
    for name, side in zip(NAMES, (40, 40, 56), strict=True):
        Image.fromarray(data.camera()[200:, 200:][:side, :side]).save(tmp_path / name)
    return tmp_path


def test_mixed_sizes_and_a_broken_file(folder):
    (folder / "broken.png").touch()
    done = run("features", "hog", folder, "-o", folder / "out.npz", "--set", "cell=10x10", "--threads", 2)
    assert done.returncode == 1
    assert "broken.png" in done.stderr and "40x40" in done.stderr
    with np.load(folder / "out.npz") as saved:
        assert saved["files"].tolist() == [str(folder / name) for name in NAMES]
        assert np.array_equal(saved["features"], hc.HOG(cell=10, size=40)(saved["files"].tolist()))


def test_local_descriptors_of_mixed_sizes(folder):
    assert run("features", "textons", folder, "-o", folder / "out.npz", "--size", "10x7").returncode == 0
    with np.load(folder / "out.npz") as saved:
        assert saved["features"].shape == (3, 2 * 49)


def test_csv_names_stay_text_and_values_exact(folder):
    done = run("features", "lbp", *NAMES, "-o", "out.csv", "--set", "radius=1,2", "--set", "completed=true", cwd=folder)
    assert done.returncode == 0
    _, *rows = csv.reader((folder / "out.csv").read_text("utf-8-sig").splitlines())
    assert [row[0].replace("\\", "/") for row in rows] == ["./007.png", "./=1+1.png", "猫, 1.png"]
    expected = hc.LBP(radius=(1, 2), completed=True)([folder / name for name in NAMES])
    assert np.array_equal(np.array([row[1:] for row in rows], np.float32), expected)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["surf", "-o", "a.npz"], "hog"),
        (["lbp", "-o", "a.txt"], ".csv"),
        (["lbp", "-o", "a.npz", "--set", "r=1"], "radius"),
    ],
)
def test_mistakes_list_the_choices(folder, arguments, hint):
    done = run("features", *arguments, ".", cwd=folder)
    assert done.returncode == 1
    assert hint in done.stderr
