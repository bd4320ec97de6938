import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import handcraft as hc
from handcraft.image.arrays import as_pixels
from handcraft.io.images import preview_stored, read_header
from handcraft.io.listing import list_images

PICTURE = np.kron(np.random.default_rng(0).integers(0, 256, (3, 4, 3)), np.ones((16, 16, 1))).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    path, picture = tmp_path / f"a.{suffix}", Image.fromarray(PICTURE)
    picture.getexif()[274] = orientation
    picture.save(path, exif=picture.getexif(), **({"quality": 100, "subsampling": 0} if suffix == "jpg" else {}))
    upright = ImageOps.exif_transpose(picture)
    np.testing.assert_allclose(hc.read_image(path), np.asarray(upright), atol=3)
    assert read_header(path)[:2] == preview_stored(path)[0][:2] == (upright.size, orientation)


@pytest.mark.parametrize(("name", "order"), [("a.png", "<u2"), ("a.tif", "<u2"), ("a.tif", ">u2"), ("a.pgm", "<u2")])
@pytest.mark.parametrize("bits", [12, 16])
def test_a_deep_ramp_keeps_256_levels(tmp_path, name, order, bits):
    Image.fromarray(np.arange(2**bits).reshape(64, -1).astype(order)).save(tmp_path / name)
    ramp = hc.read_image(tmp_path / name, bits=None if bits == 16 else bits).ravel()
    assert len(np.unique(ramp)) == 256
    assert (np.diff(ramp.astype(int)) >= 0).all()


def test_deep_colour_keeps_its_low_bytes(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    pixel = b"IDAT" + zlib.compress(struct.pack(">B3H", 0, 4095, 2048, 160))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixel, b"IEND"))))
    assert hc.read_image(tmp_path / "a.png", bits=12).tolist() == [[[255, 128, 10]]]
    assert hc.read_dataset(tmp_path).bits == 12


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("P", "a.png"), ("CMYK", "a.jpg")])
def test_colour_modes_give_the_same_colours(tmp_path, mode, name):
    Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, quality=100)
    np.testing.assert_allclose(hc.read_image(tmp_path / name), PICTURE, atol=3)


def test_transparency_is_laid_on_white(tmp_path):
    Image.fromarray(np.uint8([[[9, 9, 9, 0], [0, 0, 0, 128], [1, 2, 3, 255]]])).save(tmp_path / "a.png")
    assert hc.read_image(tmp_path / "a.png").tolist() == [[[255] * 3, [127] * 3, [1, 2, 3]]]


def test_broken_files_are_named_and_hidden_ones_ignored(tmp_path):
    Image.effect_noise((800, 600), 50).save(tmp_path / "B.JPG")
    whole = (tmp_path / "B.JPG").read_bytes()
    for name, content in {
        "cut.jpg": whole[: len(whole) // 2],
        "empty.png": b"",
        ".DS_Store": b"x",
        "._a.jpg": b"x",
    }.items():
        (tmp_path / name).write_bytes(content)
    assert [path.name for path in list_images(tmp_path)] == ["B.JPG", "cut.jpg", "empty.png"]
    backgrounds = hc.read_dataset(tmp_path)
    (note,) = backgrounds.notes
    assert [sample.size for sample in backgrounds.samples] == [(800, 600)]
    assert all(part in note for part in ("(2)", "cut.jpg", "truncated", "empty.png: the file is empty"))
    with pytest.raises(FileNotFoundError, match=r"absent\.png"):
        hc.read_image(tmp_path / "absent.png")


def test_unicode_paths(tmp_path):
    path = tmp_path / "données" / "猫 1.png"
    path.parent.mkdir()
    Image.fromarray(PICTURE).save(path)
    assert np.array_equal(hc.read_image(path), PICTURE)
    assert np.array_equal(hc.read_image(str(path)), PICTURE)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (PICTURE[..., :1], PICTURE[..., 0]),
        (np.dstack([PICTURE, np.full(PICTURE.shape[:2], 255, np.uint8)]), PICTURE),
        (np.broadcast_to(PICTURE, PICTURE.shape), PICTURE),
        (PICTURE[..., ::-1], PICTURE[..., ::-1].copy()),
        (PICTURE / 255, PICTURE),
        (PICTURE.astype(np.uint16) * 257, PICTURE),
    ],
)
def test_arrays_match_a_plain_copy_and_stay_unmodified(given, expected):
    before, writeable = given.copy(), given.flags.writeable
    assert np.array_equal(as_pixels(given), expected)
    assert np.array_equal(given, before)
    assert given.flags.writeable == writeable


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "None"),
        (np.full((2, 2), np.nan), "NaN"),
        (np.full((2, 2), 200.0), r"0\.\.1"),
        (np.zeros((2, 2), np.int64), "int64"),
        (np.zeros(5, np.uint8), "shape"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(given, cause):
    with pytest.raises(hc.HandcraftError, match=cause):
        as_pixels(given)


@pytest.mark.filterwarnings("error")
def test_a_jpeg_near_pillows_limit_is_read_without_its_warning(tmp_path, monkeypatch):
    Image.fromarray(PICTURE).save(path := tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + bytes(6))
    expected = hc.read_image(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 64 * 48 - 1)
    assert read_header(path).size == (64, 48)
    np.testing.assert_array_equal(hc.read_image(path), expected)
