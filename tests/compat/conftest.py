import cv2
import numpy as np
import pytest
from skimage import data as pictures


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Stands for the user's folder of stock cascades, in child processes too."""
    monkeypatch.setenv("HANDCRAFT_CASCADES", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def _one_opencv_thread():
    """Only then is the order of OpenCV's boxes fixed."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    yield
    cv2.setNumThreads(before)


@pytest.fixture(scope="session")
def portrait():
    return np.ascontiguousarray(pictures.astronaut()[..., ::-1])


@pytest.fixture(scope="session")
def same():
    """Asserts that results have OpenCV's types, shapes and values. Only floats have a tolerance."""

    def check(ours, theirs, tolerance=1e-3):
        assert type(ours) is type(theirs)
        if isinstance(theirs, tuple):
            for mine, other in zip(ours, theirs, strict=True):
                check(mine, other, tolerance)
        else:
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * (theirs.dtype.kind == "f"))

    return check
