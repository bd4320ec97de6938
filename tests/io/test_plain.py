"""The direct way through the codecs gives what Pillow gives, or leaves the file to it."""

import gc
import io
import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import handcraft as hc
from handcraft.io.plain import decode_plain
from handcraft.models.load import BUNDLED

PHOTO = Image.fromarray(hc.read_image(BUNDLED / "astronaut.jpg")[:93, 200:331])


def saved(mode, format, **options):
    PHOTO.convert(mode).save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("format", "options"),
    [("PNG", {"dpi": (72, 72)}), ("JPEG", {"progressive": True}), *(("JPEG", {"subsampling": s}) for s in range(3))],
)
def test_plain_files_give_pillows_pixels(mode, format, options):
    content = saved(mode, format, **options)
    np.testing.assert_array_equal(decode_plain(content), np.asarray(Image.open(io.BytesIO(content))), strict=True)


def test_other_files_are_left_alone():
    others = saved("CMYK", "JPEG"), saved("P", "PNG"), saved("RGBA", "PNG"), saved("L", "PNG", transparency=7)
    assert [decode_plain(content) for content in others] == [None] * 4


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_truncated_file_is_refused(tmp_path, format):
    (tmp_path / "cut").write_bytes(saved("RGB", format)[:-300])
    with pytest.raises(hc.HandcraftError, match="truncated"):
        hc.read_image(tmp_path / "cut")


def test_a_damaged_png_leaves_no_memory_behind(tmp_path):
    content = bytearray(imagecodecs.png_encode(np.asarray(PHOTO.resize((500, 500)))))
    (tmp_path / "whole.png").write_bytes(content)
    hc.read_image(tmp_path / "whole.png")
    content[len(content) // 2 : len(content) // 2 + 999] = bytes(999)
    (tmp_path / "damaged.png").write_bytes(content)
    tracemalloc.start()
    for _ in range(10):
        with pytest.raises(hc.HandcraftError, match=r"damaged\.png"):
            hc.read_image(tmp_path / "damaged.png")
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 3 * 500 * 500 * 3  # one buffer is kept for reuse


def test_a_png_without_its_palette_is_refused(tmp_path):
    content = saved("P", "PNG")
    start = content.index(b"PLTE") - 4
    (tmp_path / "bare.png").write_bytes(content[:start] + content[content.index(b"IDAT") - 4 :])
    with pytest.raises(hc.HandcraftError, match=r"bare\.png: its palette is missing"):
        hc.read_image(tmp_path / "bare.png")


@pytest.mark.filterwarnings("error")
def test_a_tiff_whose_channels_differ_in_depth_is_refused_without_a_warning(tmp_path):
    tifffile.imwrite(path := tmp_path / "odd.tif", np.asarray(PHOTO))
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages.first.tags["BitsPerSample"].overwrite((16,) + (8,) * 2000)
    with pytest.raises(hc.HandcraftError, match=r"odd\.tif"):
        hc.read_image(path)
