"""Files as microscopes, scanners, phones and icon editors write them."""

import pickle
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageDraw, PngImagePlugin

import handcraft as hc
from handcraft.io.frames import each_frame
from handcraft.io.images import load_image, load_with_alpha, preview_stored, read_header
from handcraft.io.listing import Listing, has_frames

RGB = np.kron(np.random.default_rng(0).integers(0, 256, (3, 4, 3)), np.ones((16, 16, 1))).astype(np.uint8)
RGB[:16, :16], RGB[:16, 16:32] = 0, 255
GREY = RGB[..., 1]
DARK = GREY // 8


def deep(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


HALF = np.full_like(GREY, 128)
TIFFS = {
    "planar": (np.moveaxis(deep(RGB, 16), 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
    "big-endian": (deep(RGB, 12), {"byteorder": ">"}, RGB),
    "tiled, LZW": (deep(GREY, 14), {"tile": (32, 32), "compression": "lzw", "predictor": True}, GREY),
    "BigTIFF, zstd": (RGB, {"bigtiff": True, "compression": "zstd"}, RGB),
    "inverted": (255 - GREY, {"photometric": "miniswhite"}, GREY),
    "inverted, 16 bits": (65535 - deep(GREY, 16), {"photometric": "miniswhite"}, GREY),
    "fax": (GREY < 128, {"photometric": "miniswhite"}, (GREY >= 128) * 255),
    "palette": (GREY, {"colormap": deep(np.arange(256)[::-1] * np.ones((3, 1)), 16)}, np.dstack([255 - GREY] * 3)),
    "float": (GREY / np.float32(255), {}, GREY),
    "half": ((GREY / 255).astype(np.float16), {}, GREY),
    "float to 255": (GREY * 0.9999, {}, GREY),
    "float counts": (deep(GREY, 12).astype(np.float32), {}, GREY),
    "degrees, with gaps": (np.where(GREY, GREY / 20 + 19.5, 19.5 + np.eye(48, 64) * np.nan), {}, None),
    "degrees": (GREY / 20 - 4.5, {}, GREY),
    "signed": (GREY.astype(np.int16) * 8 - 1024, {}, GREY),
    "32 bits": (GREY.astype(np.uint32) * 0x1010101, {}, GREY),
    "CMYK": (np.dstack([255 - RGB, 0 * GREY]), {"photometric": "separated"}, RGB),
    "premultiplied": (np.dstack([DARK // 2, HALF]), {"extrasamples": ["assocalpha"]}, DARK // 2 + 127),
    "a fourth band": (np.dstack([RGB, DARK]), {"photometric": "rgb", "extrasamples": ["unspecified"]}, RGB),
    "a dark frame with its depth": (deep(DARK, 12), {"extratags": [(281, "H", 1, 4095)]}, DARK),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TIFFS)
def test_tiff_layouts(tmp_path, name):
    values, options, expected = TIFFS[name]
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    pixels = hc.read_image(tmp_path / "a.tif")
    if expected is None:  # gaps are as dark as the darkest reading
        expected = (GREY.clip(low := GREY[GREY > 0].min()) - low) * (255 / (255 - low))
    np.testing.assert_allclose(pixels, expected, atol=1)
    assert read_header(tmp_path / "a.tif").size == (64, 48)


@pytest.mark.parametrize(
    ("mode", "compression"), [("YCbCr", "raw"), ("YCbCr", "jpeg"), ("RGB", "jpeg"), ("1", "group4")]
)
def test_tiffs_that_pillow_writes(tmp_path, mode, compression):
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(tmp_path / "a.tif", compression=compression)
    expected = np.asarray(picture.convert("L" if mode == "1" else "RGB"))
    assert np.median(abs(hc.read_image(tmp_path / "a.tif").astype(int) - expected)) <= 2


def packed_tiff(path, values):
    tifffile.imwrite(path, values, rowsperstrip=len(values))
    bits = np.unpackbits(values.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["BitsPerSample"].overwrite(12)
        file.pages.first.tags["StripByteCounts"].overwrite(bits.size // 8)
        file.filehandle.seek(file.pages.first.dataoffsets[0])
        file.filehandle.write(np.packbits(bits).tobytes())


def png_with_depth(path, values):
    Image.fromarray(values).save(path, "PNG")
    content, chunk = path.read_bytes(), b"sBIT\x0c"
    path.write_bytes(content[:33] + struct.pack(">I5sI", 1, chunk, zlib.crc32(chunk)) + content[33:])


@pytest.mark.parametrize(
    "write",
    [
        packed_tiff,
        png_with_depth,
        lambda path, values: path.write_bytes(imagecodecs.jpeg2k_encode(values, bitspersample=12)),
        lambda path, values: path.write_text("P2 64 48 4095\n" + " ".join(map(str, values.flat))),
        lambda path, values: png_with_depth(path, values << 4),
        lambda path, values: path.write_bytes(b"P5\n# camera 7\n64 48\n4095\n" + values.astype(">u2").tobytes()),
    ],
)
@pytest.mark.parametrize("trained", [None, 10, 12, 16])
def test_a_headers_own_depth_keeps_a_dark_frame_dark(tmp_path, write, trained):
    write(tmp_path / "a", deep(DARK, 12))
    assert np.array_equal(load_image(tmp_path / "a", trained), DARK)


def test_a_users_depth_overrides_the_headers(tmp_path):
    packed_tiff(file := tmp_path / "a.tif", deep(DARK, 12))
    np.testing.assert_allclose(hc.read_image(file, bits=14), DARK / 4, atol=0.6)


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.jpeg2k_encode])
def test_12_bit_colour_in_a_16_bit_file(tmp_path, encode):
    (tmp_path / "a").write_bytes(encode(deep(RGB, 12)))
    assert np.array_equal(hc.read_image(tmp_path / "a"), RGB)


@pytest.mark.parametrize("imagej", [False, True])
def test_images_without_a_page_of_their_own_are_counted(tmp_path, imagej):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([GREY] * 5), imagej=imagej, truncate=True)
    with pytest.raises(hc.HandcraftError, match="only 1 of its 5 images"):
        list(hc.read_video(tmp_path / "a.tif"))


@pytest.fixture
def stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "stack.tif") as file:
        for number in range(3):
            file.write(deep(np.roll(GREY, 16 * number, 1), 12))
            file.write(GREY[::4, ::4], subfiletype=1)
    return tmp_path / "stack.tif"


def test_a_stacks_pages_are_frames(stack):
    frames = pickle.loads(pickle.dumps(list(hc.read_video(stack))))
    assert [frame.number for frame in frames] == [0, 1, 2]
    assert np.array_equal(frames[2].pixels, np.roll(GREY, 32, 1))
    np.testing.assert_allclose(load_image(frames[0], 14), GREY / 4, atol=1)
    assert [frame.number for frame in hc.read_video(stack, every=2)] == [0, 2]
    assert len(list(each_frame(stack))) == len(list(each_frame(stack.parent))) == 3
    with pytest.warns(hc.HandcraftWarning, match="stack.tif: only the first of its 3 pages"):
        assert np.array_equal(hc.read_image(stack), GREY)


def test_a_stack_cut_short_gives_its_pages_and_then_an_error(stack):
    with tifffile.TiffFile(stack) as file:
        end = file.pages[2].offset
    stack.write_bytes(stack.read_bytes()[:end])
    frames = hc.read_video(stack)
    assert has_frames(stack)
    assert next(frames).number == 0
    with pytest.raises(hc.HandcraftError, match=r"stack\.tif: .*cut short"):
        next(frames)


def test_an_animations_other_frames_are_counted(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.gif", save_all=True, append_images=[Image.fromarray(DARK)])
    with pytest.warns(hc.HandcraftWarning, match="first of its 2 frames"):
        assert np.array_equal(np.atleast_3d(hc.read_image(tmp_path / "a.gif"))[..., 0], GREY)


def test_files_that_a_listing_passes_over_are_counted(tmp_path):
    for name in "a.jpg", "a.txt", "b.CR2", "c.cr2", "d.mp4":
        (tmp_path / name).touch()
    with pytest.warns(hc.HandcraftWarning, match=r"\(3\): 2 \.cr2, 1 \.mp4"):
        assert len(Listing([tmp_path])) == 1
    (tmp_path / "a.jpg").unlink()
    with pytest.raises(hc.HandcraftError, match=r"no images.*2 \.cr2"):
        Listing([tmp_path])


@pytest.mark.parametrize("name", ["a.avif", "a.heic", "xmp.png", "late.png"])
def test_a_phones_photo_is_upright(tmp_path, name):
    path, picture, exif, text = tmp_path / name, Image.fromarray(RGB), Image.Exif(), PngImagePlugin.PngInfo()
    exif[274] = 6
    xmp = b'XML:com.adobe.xmp\0\0\0\0\0<rdf:Description tiff:Orientation="6"/>'
    text.add(b"iTXt", xmp)
    if name == "a.heic":
        pillow_heif.from_bytes("RGB", picture.size, picture.tobytes()).save(path, quality=95, exif=exif.tobytes())
    else:
        picture.save(path, **{"a.avif": {"exif": exif, "quality": 95}, "xmp.png": {"pnginfo": text}}.get(name, {}))
    if name == "late.png":
        content, chunk = path.read_bytes(), struct.pack(">I", len(xmp)) + b"iTXt" + xmp
        path.write_bytes(content[:-12] + chunk + struct.pack(">I", zlib.crc32(chunk[4:])) + content[-12:])
    assert np.median(abs(hc.read_image(path).astype(int) - np.rot90(RGB, -1))) <= 2
    assert read_header(path).size == preview_stored(path)[0].size == (48, 64)


@pytest.mark.parametrize(
    ("fill", "outline", "other", "ground"),
    [("white", None, None, 0), ("white", "black", None, 255), ("red", None, None, 255), ("white", None, "black", 128)],
)
def test_a_shape_on_transparency_stays_visible(fill, outline, other, ground):
    icon = Image.new("RGBA", (64, 32))
    ImageDraw.Draw(icon).ellipse((4, 4, 28, 28), fill, outline, 2)
    if other:
        ImageDraw.Draw(icon).ellipse((34, 4, 58, 28), other)
    pixels, alpha = load_with_alpha(icon)
    assert np.array_equal(alpha, np.asarray(icon)[..., 3])
    assert (pixels[alpha == 0] == ground).all()
    assert np.array_equal(pixels[alpha > 0], np.asarray(icon)[alpha > 0, :3])


@pytest.mark.filterwarnings("ignore::handcraft.HandcraftWarning")
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "tile": (16, 16)}])
def test_a_damaged_tiff_is_read_or_named(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", deep(RGB[::4, ::4], 12), **options)
    whole, random, refusals = np.fromfile(path, np.uint8), np.random.default_rng(0), []
    for _ in range(300):
        content = whole.copy()
        content[random.integers(4, 260, 2)] = random.choice([0, 1, 2, 3, 5, 11, 16, 200], 2)
        content.tofile(path)
        try:
            assert hc.read_image(path).dtype == np.uint8
        except hc.HandcraftError as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith(str(path)) for message in refusals)
