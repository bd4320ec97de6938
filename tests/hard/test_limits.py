"""Past a limit comes a refusal, within 2 GB of address space. Below it, work grows no faster than the input."""

import json
import os
import struct
import subprocess
import sys
import zlib

import annotated
import numpy as np
import pytest
from annotated import picture, write
from PIL import Image

import handcraft as hc
from handcraft.compat import opencv
from handcraft.datasets.classes import read_classes
from handcraft.datasets.notes import Notes
from handcraft.io.images import read_header

resource = pytest.importorskip("resource")

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import handcraft as hc
readers = {"image": hc.read_image, "model": hc.load, "set": lambda path: hc.read_dataset(path, window=(1, 1))}
for reader, path in json.loads(sys.argv[1]):
    try:
        readers[reader](path)
        print("accepted")
    except hc.HandcraftError as error:
        print(repr(str(error)))
"""


def sparse(path, size, start=b""):
    with path.open("wb") as stream:
        stream.write(start)
        stream.truncate(size)
    return path


def png_header(path, width, height):
    chunks = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT"
    body = b"".join(struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    return path


def test_refusals_fit_in_two_gigabytes(tmp_path):
    picture(tmp_path / "a.png")
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    entities = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(60))
    defaults = f'<!DOCTYPE a [<!ATTLIST b c CDATA "{"x" * 100_000}">]><a>{"<b/>" * 100_000}</a>'
    nameless = "".join(f"a.png,1,1,5,5,{label}\n" for label in [*range(3000), *[""] * 3000])
    named = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "category_id": "x" * 256}]}
    cases = [
        ("image", png_header(tmp_path / "huge.png", 25_000, 20_001), "500,000,000 pixels"),
        ("model", sparse(tmp_path / "huge.hcm", (8 << 30) + 1), "8 GB"),
        ("model", sparse(tmp_path / "header.hci", 200 << 20, struct.pack("<Q", 150 << 20) + b"{"), "too large"),
        ("model", sparse(tmp_path / "cascade.xml", 65 << 20, b"<a>"), "64 MB"),
        ("set", sparse(tmp_path / "huge.xml", 257 << 20), "256 MB"),
        ("set", sparse(tmp_path / "huge.json", (4 << 30) + 1), "4,096 MB"),
        ("set", sparse(tmp_path / "huge.csv", (4 << 30) + 1), "4,096 MB"),
        ("set", sparse(tmp_path / "huge.yaml", 17 << 20), "16 MB"),
        ("set", sparse(tmp_path / "huge.vec", (1 << 30) + 1), "1,024 MB"),
        ("set", sparse(tmp_path / "many.vec", 7_000_000, struct.pack("<ii", 2**31 - 1, 1)), "2,000,000"),
        ("set", write(tmp_path / "deep.xml", "<a>" * 1_000_000), "nested more than 64"),
        ("set", write(tmp_path / "deep.yaml", "- " * 100 + "x" * 1_000_000), "nested more than 64"),
        ("set", write(tmp_path / "flow.yaml", "[" * 1_000_000), "nest"),
        ("set", write(tmp_path / "deep.json", "[" * 1_000_000), "nested too deep"),
        ("set", write(tmp_path / "laughs.yaml", f"{laughs}names: *a60"), "aliases"),
        ("set", write(tmp_path / "laughs.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e60;</a>'), "entities"),
        ("set", write(tmp_path / "defaults.xml", defaults), "attribute lists"),
        ("set", write(tmp_path / "info.dat", "a.png 100001" + " 1 1 5 5" * 100_001), "100,000 boxes"),
        ("set", write(tmp_path / "nameless.csv", nameless), "5,000,000"),
        ("set", write(tmp_path / "name.json", json.dumps(named)), "255 characters"),
    ]
    listed = json.dumps([(reader, str(path)) for reader, path, _ in cases])
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # it reserves addresses for every core
    done = subprocess.run([sys.executable, "-c", CAPPED, listed], capture_output=True, text=True, env=environment)
    assert not done.returncode, done.stderr
    for (_, path, cause), message in zip(cases, done.stdout.splitlines(), strict=True):
        assert path.name in message
        assert cause in message


@pytest.mark.filterwarnings("error")
def test_a_phones_200_megapixels_are_within_the_limit(tmp_path):
    assert read_header(png_header(tmp_path / "a.png", 16_320, 12_240)).size == (16_320, 12_240)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "options"), [("a.jpg", {}), ("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})]
)
def test_pillows_own_limit_is_neither_met_nor_changed(tmp_path, monkeypatch, name, options):
    with Image.open(picture(tmp_path / name, **options)) as image:
        expected = np.asarray(image)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert np.array_equal(hc.read_image(tmp_path / name), expected)
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("suffix", ["jpg", "png", "pgm", "bmp", "gif", "tif", "webp", "jp2", "avif"])
def test_every_image_format_is_known_by_its_content(tmp_path, suffix):
    path = picture(tmp_path / f"a.{suffix}").rename(tmp_path / "a.jpeg")
    assert hc.read_image(path).shape[:2] == (48, 64)


def test_a_hog_descriptors_settings_are_bounded():
    with pytest.raises(hc.HandcraftError, match="winSigma"):
        opencv.HOGDescriptor(winSigma=1e-45)
    for sizes in (((32768,) * 2, (16, 16), (1, 1), (8, 8), 9), ((32, 32), (32, 32), (1, 1), (1, 1), 9)):
        with pytest.raises(hc.HandcraftError, match="limits are"):
            opencv.HOGDescriptor(*sizes)


def test_a_few_aliases_are_fine(tmp_path):
    file = annotated.yolo(tmp_path, "a", [("cat", 8, 12, 24, 36)])
    assert hc.read_dataset(write(file, "mine: &m [cat]\nnames: *m\ntrain: images/train")).labels == ("cat",)


def lines_of_one_image(folder, count):
    picture(folder / "a.png")
    return write(folder / "info.dat", "".join(f"a.png 1 1 1 5 {5 + line / count}\n" for line in range(count)))


def frames_of_many_videos(folder, count):
    images = [{"id": n, "file_name": f"{n}/0001.png"} for n in range(count)]
    for image in images:
        picture(folder / "images" / image["file_name"], (8, 8))
    content = {"images": images, "annotations": [{"image_id": 0, "bbox": [1, 1, 4, 4]}]}
    return write(folder / "annotations" / "all.json", json.dumps(content))


def a_folder_for_each_image(folder, count):
    for number in range(count):
        picture(folder / str(number) / "a.png", (8, 8))
        write(folder / str(number) / "a.xml", annotated.voc_text([("cat", 1, 1, 4, 4)], size=(8, 8)))
    return folder


def one_split_listed_often(folder, count):
    for number in range(count):
        annotated.yolo(folder, str(number), [("cat", 8, 12, 24, 36)])
    return write(folder / "data.yaml", f"names: [cat]\ntrain: [{'images/train, ' * count}]")


def calls_made(function):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    hc.set_threads(1)
    sys.setprofile(count)
    try:
        function()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("make", [frames_of_many_videos, a_folder_for_each_image, one_split_listed_often])
def test_work_grows_with_the_input(tmp_path, make):
    paths = [make(tmp_path / str(count) / "sets" / "set", count) for count in (40, 160)]
    hc.read_dataset(paths[0])  # imports
    small, large = (calls_made(lambda path=path: hc.read_dataset(path)) for path in paths)
    assert large < 4.5 * small


def test_work_grows_with_the_classes(tmp_path):
    for count in (50, 200):
        for number in range(count):
            write(tmp_path / str(count) / str(number) / "a.png", "")
    small, large = (calls_made(lambda name=name: read_classes(tmp_path / name, Notes())) for name in ("50", "200"))
    assert large < 4.5 * small


def test_lines_about_one_image_are_joined_without_repeats(tmp_path):
    file = lines_of_one_image(tmp_path, 2000)
    assert len(hc.read_dataset(write(file, file.read_text() * 2)).samples[0].boxes) == 2000
