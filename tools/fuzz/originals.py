"""Small valid files to start from. Each function fills a folder with one sub-folder for each original."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import annotated
import imagecodecs
import numpy as np
import tifffile
from cascades import random_cascade
from parts import bracket, example
from PIL import ExifTags, Image

import handcraft as hc
from handcraft.batch.journal import json_line
from handcraft.compat import opencv
from handcraft.datasets.drawn import OUTLINES, draw_scene
from handcraft.detect.frame import WindowLayout
from handcraft.detect.hog.template import HogTemplate
from handcraft.encode.pooling import Pooling
from handcraft.label.boxes import IGNORED, OBJECT, REJECTED
from handcraft.label.store import open_store
from handcraft.learn.scorers import KERNELS, KernelMachine, Linear, Neighbours, Trees
from handcraft.models.classifier import Validation
from handcraft.models.preprocessing import Part, Preprocessing
from handcraft.search.methods import METHODS
from handcraft.train.classify.recipes import RECIPE_FEATURES

PICTURES = [
    np.asarray(draw_scene(np.random.default_rng(seed), list(OUTLINES), (96, 80), (12, 30))[0]) for seed in range(7)
]
_OLD_NODE = (
    "<_><feature><rects><_>4 1 4 3 -1.</_><_>4 1 2 3 2.</_></rects><tilted>{}</tilted></feature>\n"
    "<threshold>0.01</threshold><left_val>-1.</left_val>{}</_>\n"
)
_OLD_TREE = _OLD_NODE.format(0, "<right_node>1</right_node>") + _OLD_NODE.format(1, "<right_val>1.</right_val>")
_OLD_STAGE = f"<_><trees><_>{_OLD_TREE}</_><_>{_OLD_TREE}</_></trees><stage_threshold>-0.5</stage_threshold></_>"
_OLD_CASCADE = f"<opencv_storage><old><size>12 12</size><stages>{_OLD_STAGE * 2}</stages></old></opencv_storage>"
_OBJECTS = [("cat", 8, 12, 24, 36), ("dog", 30, 2, 60, 20)]
_SHAPES = {
    "a.json": '{"shapes": [{"label": "o", "shape_type": "circle", "points": [[20, 20], [23, 24]]}, {"label": "p", '
    '"shape_type": "polygon", "group_id": 1, "points": [[1, 2], [5, 2], [3, 9]]}, {"label": "p", '
    '"shape_type": "polygon", "group_id": 1, "points": [[11, 2], [15, 2], [13, 9]]}], "imagePath": "a.png"}',
    "coco.json": '{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "category_id": 2, '
    '"segmentation": [[1, 2, 5, 2, 3, 9]]}, {"image_id": 1, "bbox": [1, 2, 9, 9], "iscrowd": 1, '
    '"attributes": {"rotation": 30}}]}',
    "cvat.xml": '<annotations><image name="a.png" subset="train"><polygon label="p" points="1,2;5,2;3,9"/>'
    '<ellipse label="e" cx="20" cy="20" rx="5" ry="9" rotation="30"/>'
    '<mask label="m" rle="10, 61, 10" left="1" top="2" width="9" height="9"/></image></annotations>',
    "a.xml": "<annotation><object><name>p</name><difficult>0</difficult><polygon><x1>1</x1><y1>2</y1><x2>9</x2>"
    "<y2>8</y2></polygon></object></annotation>",
    "a.txt": "0 0.5 0.5 0.2 0.2 0.5 0.5 2\n1 0 0 0.5 0 0.25 0.5\n",
    "rle.json": '{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "segmentation": '
    '{"size": [4, 4], "counts": [5, 2, 2, 2, 5]}}, {"image_id": 1, '
    '"segmentation": {"size": [4, 4], "counts": "52203"}}]}',
    "tasks.json": '[{"data": {"image": "a.png"}, "annotations": [{"result": [{"id": 1, "original_width": 2, '
    '"original_height": 1, "value": {"rle": [0, 0, 0, 8, 57, 27, 255, 159, 254], "brushlabels": ["m"]}}, {"id": 2, '
    '"original_width": 64, "original_height": 48, "value": {"x": 40, "y": 40, "radiusX": 9, "radiusY": 5, '
    '"rotation": 30}}, {"value": {"points": [[1, 2], [50, 2], [30, 90]]}}, {"value": {"choices": ["c"]}}]}]}]',
    "b.xml": "<annotation><object><name>p</name><robndbox><cx>20</cx><cy>22</cy><w>20</w><h>4</h><angle>1</angle>"
    "</robndbox></object></annotation>",
    "b.txt": "0 0.5 0.5 0.2 0.2 1.5\n",
    "makesense.csv": "cat,8,12,16,24,a.png,64,48\n",
    "plain.csv": "a.png,8,12,24,36,cat\nb.png,1,2,9,9,dog\n",
    "labels.csv": "image,label,group,split\na.png,cat,1,train\nb.png,dog,2,test\n",
    "bg.txt": "# backgrounds\na.png\nb.png\n",
}


def cascades(folder: Path) -> None:
    for number, text in enumerate(_cascade_texts()):
        annotated.write(folder / str(number) / "cascade.xml", text)
    hog = opencv.HOGDescriptor((16, 24), (8, 8), (4, 4), (4, 4), 3)
    hog.setSVMDetector(np.random.default_rng(0).normal(size=hog.getDescriptorSize() + 1))
    for suffix in ("xml", "yml", "json"):
        hog.save(folder / suffix / f"hog.{suffix}")


def models(folder: Path) -> None:
    for number, model in enumerate([*detectors(folder), *classifiers(), hc.train_detector(example(bracket))]):
        model.save(folder / str(number) / "model.hcm")
    for old in sorted((Path(__file__).parents[2] / "tests/models/format-1").glob("*.hcm")):
        (folder / old.stem).mkdir()
        (folder / old.stem / "model.hcm").write_bytes(old.read_bytes())


def indexes(folder: Path) -> None:
    for method in METHODS:
        feature = hc.HOG() if method == "feature" else None
        hc.Index.build(PICTURES, method, feature=feature).save(folder / method / "index.hci")


def images(folder: Path) -> None:
    colour, exif = PICTURES[0][:24, :32], Image.Exif()
    deep, alpha = colour.astype(np.uint16) * 16, np.dstack([colour, colour[..., 0]])
    exif[ExifTags.Base.Orientation] = 6

    def place(suffix: str) -> Path:
        (own := folder / str(len(list(folder.iterdir())))).mkdir()
        return own / f"image.{suffix}"

    for suffix in ("jpg", "png", "ppm", "bmp", "gif", "webp", "jp2", "avif"):
        Image.fromarray(colour).save(place(suffix))
    for suffix in ("jpg", "png", "tif"):
        Image.fromarray(colour[..., 0]).save(place(suffix), exif=exif)
    for suffix in ("png", "pgm", "jp2"):
        Image.fromarray(deep[..., 0]).save(place(suffix))
    Image.fromarray(alpha).save(place("png"))
    place("png").write_bytes(imagecodecs.png_encode(deep))
    for values, options in [
        (colour, {"compression": "jpeg"}),
        (alpha, {"compression": "lzw", "predictor": True}),
        (deep, {"compression": "zlib", "tile": (16, 16)}),
        (deep[..., 0], {"byteorder": ">", "bigtiff": True, "rowsperstrip": 8}),
        (deep[..., 0] / np.float32(7), {}),
        (colour[..., 0] > 99, {"photometric": "miniswhite"}),
        (colour[..., 0], {"colormap": np.arange(768, dtype=np.uint16).reshape(3, -1) * 80}),
        (colour.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        (deep.transpose(2, 0, 1), {"photometric": "minisblack"}),
        (deep.transpose(2, 0, 1), {"imagej": True}),
    ]:
        tifffile.imwrite(place("tif"), values, **options)


def vecs(folder: Path) -> None:
    samples = b"".join(b"\0" + picture[:4, :6, 0].astype("<i2").tobytes() for picture in PICTURES)
    (folder / "0").mkdir()
    (folder / "0" / "crops.vec").write_bytes(struct.pack("<iihh", len(PICTURES), 24, 0, 0) + samples)


def videos(folder: Path) -> None:
    import av

    kinds = {"mp4": "h264", "mkv": "h264", "ts": "mpeg2video", "avi": "mjpeg", "mov": "mpeg4", "webm": "libvpx"}
    for suffix, codec in kinds.items():
        (folder / suffix).mkdir()
        with av.open(folder / suffix / f"clip.{suffix}", "w") as container:
            stream: Any = container.add_stream(codec, 25)
            coder = stream.codec_context
            coder.width, coder.height, coder.pix_fmt = 96, 80, "yuvj420p" if codec == "mjpeg" else "yuv420p"
            for picture in PICTURES:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            container.mux(stream.encode(None))


def page_labels(folder: Path) -> None:
    for name in "ab":
        annotated.picture(folder / "0" / f"{name}.png")
    boxes = [
        {"id": f"{kind}{angle}", "label": "cat", "rectangle": [20, 18, 14, 8, angle], "kind": kind}
        for kind, angle in ((OBJECT, 0), (OBJECT, 30), (IGNORED, 0), (REJECTED, 0))
    ]
    with open_store(folder / "0") as store:
        store.edit(0, boxes, done=True)
        store.edit(1, boxes[:2])


def unfinished_runs(folder: Path) -> None:
    """Lines for images, frames and an error. `targets` gives them the record of a run as it uses them."""
    records: list[dict[str, Any]] = [{"image": "a.png", "detections": []}, {"image": "b.png", "error": "b.png: no"}]
    records += [{"image": "c.mp4", "frame": frame, "time": frame / 25, "detections": []} for frame in range(3)]
    (folder / "0").mkdir()
    (folder / "0" / "found.jsonl").write_bytes(b"".join(map(json_line, records)))


def annotations(folder: Path) -> None:
    for format in annotated.FORMATS:
        getattr(annotated, format)(folder / format, "a", _OBJECTS)
    annotated.write(folder / "voc/ImageSets/Main/train.txt", "a 1\n")
    for name, text in _SHAPES.items():
        annotated.write(folder / name / name, text)
        for image in ("a.png", "b.png"):
            annotated.picture(folder / name / image)
    annotated.write(folder / "a.txt" / "classes.txt", "cat\ndog\n")


def detectors(scratch: Path) -> list[Any]:
    """One of each method. They borrow the bundled detector's refiner."""
    face = hc.load("face")
    first = face.templates[0]
    found, scorers = [face], [HogTemplate((16, 24), 4, np.random.default_rng(0).normal(size=(36, 5, 3)), -1.0, 0.0)]
    for text in _cascade_texts():
        found.append(hc.load(path := annotated.write(scratch / "cascade.xml", text)))
        scorers.append(found[-1].templates[0].scorer)
        path.unlink()
    for scorer in scorers:
        template = replace(first, scorer=scorer, frame=WindowLayout(scorer.window, scorer.window), scales=(1.0, 4.0))
        found.append(replace(face, templates=(template, replace(template, label="other")), training={}))
    return found


def classifiers() -> list[Any]:
    """Each recipe with a linear scorer, and each scorer with one recipe. Their weights are random."""
    random, parts = np.random.default_rng(0), []
    others = [(hc.Haar((8, 8), count=50), None), (hc.HOG(convention="dalal-triggs", size=32), None)]
    others += [(hc.DenseSIFT(step=8), 24), (hc.PCA(hc.LBP(), 3), None), (hc.VLAD(hc.SIFT()), None)]
    for feature, side in [*(each[:2] for each in RECIPE_FEATURES.values()), *others]:
        feature = replace(feature, words=4, samples=200) if isinstance(feature, Pooling) else feature
        fitted = feature.fit(PICTURES) if hasattr(feature, "fit") else feature
        parts.append(Part(fitted, size=side and (side, side), pixels=(1000, 20_000)))
    pairs = [(part, Linear(random.normal(size=(2, len(part.describe(PICTURES[0])))), np.zeros(2))) for part in parts]
    part = Part(hc.LBP(), root=True)
    examples = np.array([part.describe(picture) for picture in PICTURES])
    length, linear = examples.shape[1], Linear(random.normal(size=(2, len(examples))), np.zeros(2))
    scorers = [
        Trees(length, [0], [1, 0, 0], [0.2, 0, 0], [[1, 2], [1, 1], [2, 2]], random.normal(size=(3, 2))),
        Neighbours(examples, [0, 3], np.ones(length)),
        *(KernelMachine(kernel, 1.0, examples, linear) for kernel in KERNELS),
    ]
    preprocessing, validation = Preprocessing((2, 2, 90, 70), 50_000), Validation(1.0, 1.0, (1.0, 1.0), 3, 6)
    return [
        hc.Classifier(
            ("a", "b"), "drawn", preprocessing, (part,), scorer, 1.0, [2, 0.5], validation, "memory", [3, 3], [1]
        )
        for part, scorer in [*pairs, *((part, scorer) for scorer in scorers)]
    ]


def _cascade_texts() -> list[str]:
    return [
        _OLD_CASCADE,
        random_cascade(0, False, (12, 12), stages=2),
        random_cascade(1, False, (14, 10), trees=True, tilted=True, stages=2),
        random_cascade(2, True, (12, 12), stages=2),
        random_cascade(3, True, (9, 15), trees=True, stages=1),
    ]
