"""The direct way through the codecs gives what Pillow gives, or leaves the file to it."""

import io

import numpy as np
import pytest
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
