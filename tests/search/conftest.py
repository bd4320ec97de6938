import pytest
from PIL import Image
from skimage import data as pictures


@pytest.fixture(scope="session")
def photos():
    names = ["astronaut", "coffee", "chelsea", "rocket", "camera", "coins"]
    return {name: getattr(pictures, name)()[::2, ::2] for name in names}


@pytest.fixture
def folder(tmp_path, photos):
    made = tmp_path / "album" / "données"
    made.mkdir(parents=True)
    for name, pixels in photos.items():
        Image.fromarray(pixels).save(made / f"{name}.png", compress_level=1)
    return made
