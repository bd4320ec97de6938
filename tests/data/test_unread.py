"""Scenes must never pass for crops."""

import zipfile

import pytest
from annotated import objects_of, picture, write

from handcraft import HandcraftError, read_dataset


def test_an_export_that_is_still_zipped_is_named(tmp_path):
    picture(tmp_path / "a.png")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(tmp_path / "a.png", "a.png")
    assert read_dataset(tmp_path).format == "crops"
    with zipfile.ZipFile(tmp_path / "export.zip", "a") as archive:
        archive.writestr("a.txt", "0 .25 .5 .25 .5")
    with pytest.raises(HandcraftError, match=r"export\.zip: may hold annotations"):
        read_dataset(tmp_path)


def test_unknown_annotations_in_a_folder_beside_the_images_are_named(tmp_path):
    picture(tmp_path / "images/a.png")
    write(tmp_path / "ann/a.png.json", '{"objects": [{"points": {"exterior": [[8, 12], [24, 36]]}}]}')
    with pytest.raises(HandcraftError, match=r"a\.png\.json: may hold annotations"):
        read_dataset(tmp_path / "images")


def test_a_table_in_utf_16(tmp_path):
    picture(tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text("filename,class,xmin,ymin,xmax,ymax\na.png,cat,8,12,24,36", "utf-16")
    assert objects_of(read_dataset(tmp_path)) == [("cat", 8, 12, 24, 36)]
