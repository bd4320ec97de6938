import pytest
from boards import boards, save_in_folders
from PIL import Image
from videos import moving_face

import handcraft as hc


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """`photos/` in the working directory: faces in two folders, a blank image and a broken one."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos" / "more").mkdir(parents=True)
    names = "=1+1.jpg", "a 猫.png", "b.bmp", "more/a.jpg", "more/z.jpg"
    for name, frame in zip(names, moving_face(len(names), step=9), strict=True):
        Image.fromarray(frame).save(f"photos/{name}")
    Image.new("L", (90, 70)).save("photos/blank.png")
    (tmp_path / "photos" / "broken.jpg").write_bytes(b"no image")
    return tmp_path / "photos"


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    save_in_folders(folder / "boards", *boards({"good": 6, "crack": 6}, 0, side=64))
    (folder / "boards" / "crack").rename(folder / "boards" / "=crack")
    hc.train_classifier(folder / "boards", method="lbp").save(folder / "boards.hcm")
    return folder / "boards.hcm"
