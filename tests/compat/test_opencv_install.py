"""`handcraft fetch` and `install()`, with OpenCV 4, with OpenCV 5 and with none."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import ModuleType

import cv2
import pytest
from cascades import STOCK
from support import run

import handcraft as hc
from handcraft.compat import opencv
from handcraft.compat.opencv._stock import STOCK_HASHES

TUTORIAL = """
import cv2
from skimage import data
import handcraft.compat.opencv

assert int(cv2.__version__.split(".")[0]) >= 5 and not hasattr(cv2, "CascadeClassifier")
handcraft.compat.opencv.install()
grey = cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2GRAY)
faces = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
print(faces.detectMultiScale(grey, 1.1, 5, flags=cv2.CASCADE_SCALE_IMAGE, minSize=(30, 30)).tolist())
hog = cv2.HOGDescriptor()
hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
boxes, weights = hog.detectMultiScale(grey, -1, winStride=(4, 4), padding=(8, 8), scale=1.05)
cv2.rectangle(grey.copy(), boxes[0], 255)
"""


@pytest.fixture(scope="session")
def opencv_5():
    """A folder with OpenCV 5 in it, kept between runs."""
    folder = Path(__file__).parents[2] / ".pytest_cache" / f"opencv-5-{sys.implementation.cache_tag}"
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}-{os.getpid()}")
        command = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--retries=1"]
        if subprocess.run([*command, "--target", draft, "opencv-python-headless>=5"], capture_output=True).returncode:
            pytest.skip("pip cannot install OpenCV 5")
        draft.rename(folder)
    return folder


def wheel_of(path, names):
    with zipfile.ZipFile(path, "w") as wheel:
        for name in names:
            wheel.write(STOCK / name, f"cv2/data/{name}")
        details = "opencv_python_headless-4.14.0.94.dist-info"
        wheel.writestr(f"{details}/METADATA", "Metadata-Version: 2.1\nName: opencv-python-headless\nVersion: 4.14.0.94")
        wheel.writestr(f"{details}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
    return path


def test_tutorial_with_opencv_5(opencv_5, portrait):
    def tutorial():
        environment = os.environ | {"PYTHONPATH": str(opencv_5)}
        return subprocess.run([sys.executable, "-c", TUTORIAL], env=environment, capture_output=True, text=True)

    assert "handcraft fetch opencv-cascades" in tutorial().stderr.splitlines()[-1]
    assert run("fetch", "opencv-cascades", "--from", STOCK).returncode == 0
    done, theirs = tutorial(), cv2.CascadeClassifier(str(STOCK / "haarcascade_frontalface_default.xml"))
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == str(theirs.detectMultiScale(portrait, 1.1, 5, minSize=(30, 30)).tolist())


def test_opencv_4_keeps_its_names_unless_told():
    twin = ModuleType("cv2")
    vars(twin).update(vars(cv2))
    assert opencv.install(twin) == []
    assert "CascadeClassifier" in opencv.install(twin, replace=True)
    assert twin.HOGDescriptor is opencv.HOGDescriptor
    assert Path(twin.data.haarcascades) == STOCK


def test_install_without_opencv(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(hc.HandcraftError, match="work without it"):
        opencv.install()


def test_fetch_through_pip(tmp_path, cache):
    offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    assert "--from" in run("fetch", "opencv-cascades", env=offline).stderr
    wheel = wheel_of(tmp_path / "opencv_python_headless-4.14.0.94-py3-none-any.whl", STOCK_HASHES)
    assert run("fetch", "opencv-cascades", env=offline).stdout.strip() == str(cache)
    assert sorted(path.name for path in cache.iterdir()) == sorted(path.name for path in STOCK.glob("*.xml"))
    wheel.unlink()
    assert run("fetch", "opencv-cascades", env=offline).returncode == 0  # nothing is left to download


def test_fetch_refuses_what_is_not_genuine(tmp_path, cache):
    (folder := tmp_path / "files").mkdir()
    shutil.copy(STOCK / "haarcascade_eye.xml", folder)
    (folder / "haarcascade_smile.xml").write_text("changed")
    for source, message in {
        folder: "haarcascade_smile.xml does not have the hash",
        folder / "haarcascade_smile.xml": "cannot read it as a wheel",
        wheel_of(tmp_path / "five.whl", []): "holds none",
    }.items():
        done = run("fetch", "opencv-cascades", "--from", source)
        assert done.returncode == 1
        assert message in done.stderr
    assert not cache.exists()
